package qupath.ext.sectio.client.rpc;

import com.google.common.base.Throwables;
import io.grpc.Status;
import java.net.ConnectException;
import java.net.UnknownHostException;
import java.security.cert.CertificateException;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLPeerUnverifiedException;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Version;

/** Turns the status that ended a call too early into words for the user. */
final class Statuses {

    private Statuses() {
    }

    /** Explains it, given whether the server had sent anything before. */
    static SectioException explain(Status status, Endpoint endpoint, boolean answered) {
        String server = "The server at " + endpoint;
        String said = Objects.requireNonNullElse(status.getDescription(), status.getCode().toString());
        BiFunction<Kind, String, SectioException> failure =
                (kind, message) -> new SectioException(kind, message, status.getCause());
        return switch (status.getCode()) {
            case INVALID_ARGUMENT, ALREADY_EXISTS -> failure.apply(Kind.INVALID_INPUT, said);
            case NOT_FOUND -> failure.apply(Kind.UNKNOWN_MODEL, said);
            case PERMISSION_DENIED -> failure.apply(Kind.NOT_ALLOWED, said);
            case RESOURCE_EXHAUSTED -> failure.apply(Kind.EXHAUSTED, said);
            case FAILED_PRECONDITION -> failure.apply(Kind.VERSION_MISMATCH, said);
            case UNAUTHENTICATED -> failure.apply(Kind.WRONG_TOKEN,
                    server + " refused the token. Ask whoever runs it for the current one.");
            case UNIMPLEMENTED -> failure.apply(Kind.VERSION_MISMATCH, server + " is not one that Sectio "
                    + Version.current() + " can work with. Check the address, and that the versions are the same.");
            case DEADLINE_EXCEEDED -> failure.apply(Kind.UNREADABLE_IMAGE,
                    server + " gave up waiting for pixels. If the image is on a slow drive, copy it to this computer.");
            case UNAVAILABLE, CANCELLED -> answered ? lost(status, endpoint) : unreachable(status, endpoint);
            case OK -> malformed("it ended before the result was whole");
            // The transport's own faults have a cause. The server's have none.
            default -> status.getCause() == null ? failure.apply(Kind.SERVER_FAILED, said)
                    : answered ? lost(status, endpoint) : unreachable(status, endpoint);
        };
    }

    /** Returns the failure for an answer that breaks the protocol. */
    static SectioException malformed(String why) {
        return new SectioException(Kind.SERVER_FAILED, "The server's answer cannot be used: " + why
                + ". Check that its version is " + Version.current() + ".");
    }

    private static SectioException lost(Status status, Endpoint endpoint) {
        return new SectioException(Kind.CONNECTION_LOST, "The connection to the server at " + endpoint
                + " broke before the result was in. Check that the server is running, and try again.",
                status.asException());
    }

    private static SectioException unreachable(Status status, Endpoint endpoint) {
        Throwable cause = status.asException();
        List<Throwable> causes = Throwables.getCausalChain(cause);
        if (causes.stream().anyMatch(CertificateException.class::isInstance)) {
            return new SectioException(Kind.TLS, "The certificate of the server at " + endpoint + " is not trusted, or "
                    + "has expired. Ask whoever runs it for its certificate file, and give that to Sectio.", cause);
        }
        if (causes.stream().anyMatch(SSLPeerUnverifiedException.class::isInstance)) {
            return new SectioException(Kind.TLS, "The certificate of the server at " + endpoint
                    + " was made for another name. Use the name that is on the certificate as the address.", cause);
        }
        if (causes.stream().anyMatch(SSLException.class::isInstance)) {
            return new SectioException(Kind.TLS, "No encrypted connection to " + endpoint
                    + " could be made. The server must be started with --tls-cert and --tls-key.", cause);
        }
        if (causes.stream().anyMatch(UnknownHostException.class::isInstance)) {
            return new SectioException(Kind.UNREACHABLE, "No computer named " + endpoint.host()
                    + " was found. Check the server's address, and your network or VPN.", cause);
        }
        boolean hungUp = !endpoint.encrypted() && causes.stream().noneMatch(ConnectException.class::isInstance);
        return new SectioException(Kind.UNREACHABLE, "No Sectio server answers at " + endpoint
                + ". Check the address, and that the server is running."
                + (hungUp ? " If it uses TLS, give Sectio its certificate file." : ""), cause);
    }
}
