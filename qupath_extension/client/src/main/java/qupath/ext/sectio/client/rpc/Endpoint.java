package qupath.ext.sectio.client.rpc;

import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.TlsChannelCredentials;
import io.grpc.okhttp.OkHttpChannelBuilder;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.SocketFactory;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;

/** Where a server listens, and how to reach it safely. */
record Endpoint(String host, int port, boolean loopback, ChannelCredentials credentials) {

    private static final int DEFAULT_PORT = 50551;
    private static final int KEEPALIVE_SECONDS = 30;
    private static final Pattern ADDRESS = Pattern.compile("(?i)(?:(?:https?|grpcs?)://)?([a-z0-9.:\\[\\]-]+)/?");

    /** Reads an address as a user types or pastes it. A scheme is ignored: it cannot turn encryption off. */
    static Endpoint parse(String address, Optional<Path> caFile) {
        HostAndPort parsed = hostAndPort(Objects.requireNonNullElse(address, "").strip());
        String host = parsed.getHost();
        // No other name is looked up, since its answer could change before we connect.
        boolean loopback = host.equalsIgnoreCase("localhost")
                || InetAddresses.isInetAddress(host) && InetAddresses.forString(host).isLoopbackAddress();
        ChannelCredentials credentials = caFile.map(Endpoint::trusting)
                .orElseGet(() -> loopback ? InsecureChannelCredentials.create()
                        : TlsChannelCredentials.newBuilder().trustManager(Trust.ofSystem(Optional.empty())).build());
        return new Endpoint(host, parsed.getPortOrDefault(DEFAULT_PORT), loopback, credentials);
    }

    boolean encrypted() {
        return credentials instanceof TlsChannelCredentials;
    }

    ManagedChannel open() {
        var builder = OkHttpChannelBuilder.forAddress(host, port, credentials)
                .keepAliveTime(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
                // Retries would hold a copy of the pixels sent so far.
                .disableRetry();
        if (loopback) {
            builder.proxyDetector(address -> null).socketFactory(new DirectSockets());
        }
        return builder.build();
    }

    @Override
    public String toString() {
        return HostAndPort.fromParts(host, port).toString();
    }

    private static HostAndPort hostAndPort(String address) {
        Matcher matcher = ADDRESS.matcher(address);
        try {
            if (matcher.matches()) {
                HostAndPort parsed = HostAndPort.fromString(matcher.group(1));
                if (URI.create("//" + parsed).getHost() != null) {
                    return parsed;
                }
            }
            throw badAddress(null);
        } catch (IllegalArgumentException e) {
            throw badAddress(e);
        }
    }

    private static SectioException badAddress(Throwable cause) {
        return new SectioException(Kind.INVALID_INPUT,
                "The server's address must be a host and port, as in sectio.example.org:" + DEFAULT_PORT + ".", cause);
    }

    private static ChannelCredentials trusting(Path caFile) {
        String advice = " Ask whoever runs the server for its certificate, as a PEM file.";
        try {
            byte[] pem = Files.readAllBytes(caFile);
            if (CertificateFactory.getInstance("X.509").generateCertificates(new ByteArrayInputStream(pem)).isEmpty()) {
                throw new CertificateException("The file is empty.");
            }
            return TlsChannelCredentials.newBuilder().trustManager(new ByteArrayInputStream(pem)).build();
        } catch (IOException e) {
            throw new SectioException(Kind.TLS, "The certificate file " + caFile + " cannot be read." + advice, e);
        } catch (CertificateException e) {
            throw new SectioException(Kind.TLS, "The file " + caFile + " holds no certificate." + advice, e);
        }
    }

    /** Sockets that ignore the SOCKS proxy which Java's default ones take from the system. */
    static final class DirectSockets extends SocketFactory {

        @Override
        public Socket createSocket(String host, int port) throws IOException {
            return createSocket(InetAddress.getByName(host), port);
        }

        @Override
        public Socket createSocket(String host, int port, InetAddress localHost, int localPort) throws IOException {
            return createSocket(InetAddress.getByName(host), port, localHost, localPort);
        }

        @Override
        public Socket createSocket(InetAddress host, int port) throws IOException {
            return createSocket(host, port, null, 0);
        }

        @Override
        public Socket createSocket(InetAddress host, int port, InetAddress localHost,
                int localPort) throws IOException {
            var socket = new Socket(Proxy.NO_PROXY);
            try {
                if (localHost != null) {
                    socket.bind(new InetSocketAddress(localHost, localPort));
                }
                socket.connect(new InetSocketAddress(host, port));
                return socket;
            } catch (IOException e) {
                socket.close();
                throw e;
            }
        }
    }
}
