package qupath.ext.sectio.client.rpc;

import com.google.common.base.Throwables;
import io.grpc.Status;
import java.net.ConnectException;
import java.net.UnknownHostException;
import java.security.cert.CertificateException;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLPeerUnverifiedException;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.SectioException;

/** Turns the status that ended a call too early into words for the user. */
final class Statuses {
    /** Returns why the server ended the call, or nothing if it was the connection that failed. */
    static Optional<String> refusal(Status status, Endpoint endpoint) {
        String server = "The server at " + endpoint;
        return Optional.ofNullable(switch (status.getCode()) {
            case UNAVAILABLE, CANCELLED -> null;
            case UNAUTHENTICATED -> server + " refused the token. Ask whoever runs it for the current one.";
            case UNIMPLEMENTED -> server + " is not one that Sectio " + Jar.VERSION
                    + " can work with. Check the address, and that the versions are the same.";
            case DEADLINE_EXCEEDED ->
                    server + " gave up waiting for pixels. If the image is on a slow drive, copy it to this computer.";
            // The transport's own faults have a cause. The server's have none.
            default -> status.getCause() != null ? null
                    : Objects.requireNonNullElse(status.getDescription(), status.getCode().toString());
        });
    }

    /** Explains a connection that failed, given whether the server had sent anything before. */
    static String loss(Throwable failure, Endpoint endpoint, boolean answered) {
        Predicate<Class<?>> isCause = type -> Throwables.getCausalChain(failure).stream().anyMatch(type::isInstance);
        if (answered) {
            return "The connection to the server at " + endpoint
                    + " broke before the result was in. Check that the server is running, and try again.";
        } else if (isCause.test(CertificateException.class)) {
            return "The certificate of the server at " + endpoint + " is not trusted, or has expired. "
                    + "Ask whoever runs it for its certificate file, and give that to Sectio.";
        } else if (isCause.test(SSLPeerUnverifiedException.class)) {
            return "The certificate of the server at " + endpoint
                    + " was made for another name. Use the name that is on the certificate as the address.";
        } else if (isCause.test(SSLException.class)) {
            return "No encrypted connection to " + endpoint
                    + " could be made. The server must be started with --tls-cert and --tls-key.";
        } else if (isCause.test(UnknownHostException.class)) {
            return "No computer named " + endpoint.host()
                    + " was found. Check the server's address, and your network or VPN.";
        }
        boolean hungUp = !endpoint.encrypted() && !isCause.test(ConnectException.class);
        return "No Sectio server answers at " + endpoint + ". Check the address, and that the server is running."
                + (hungUp ? " If it uses TLS, give Sectio its certificate file." : "");
    }

    /** Returns the failure for an answer that breaks the protocol. */
    static SectioException malformed(String why) {
        return new SectioException(
                "The server's answer cannot be used: " + why + ". Check that its version is " + Jar.VERSION + ".");
    }
}
