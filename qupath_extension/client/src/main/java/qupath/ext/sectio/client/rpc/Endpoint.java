package qupath.ext.sectio.client.rpc;

import com.google.common.base.Preconditions;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.TlsChannelCredentials;
import io.grpc.okhttp.OkHttpChannelBuilder;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import javax.net.SocketFactory;
import qupath.ext.sectio.client.SectioException;

/** Where a server listens, and how to reach it safely. */
record Endpoint(String host, int port, boolean loopback, ChannelCredentials credentials) {

    private static final int DEFAULT_PORT = 50551;
    private static final int KEEPALIVE_SECONDS = 30;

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
        try {
            HostAndPort parsed = HostAndPort.fromString(address.replaceAll("(?i)^(https?|grpcs?)://|/$", ""));
            Preconditions.checkArgument(parsed.getHost().matches("[\\w.:-]+"));
            Preconditions.checkArgument(URI.create("//" + parsed).getHost() != null);
            return parsed;
        } catch (IllegalArgumentException e) {
            throw new SectioException(
                    "The server's address must be a host and port, as in sectio.example.org:" + DEFAULT_PORT + ".");
        }
    }

    private static ChannelCredentials trusting(Path caFile) {
        String advice = " Ask whoever runs the server for its certificate, as a PEM file.";
        try (InputStream pem = Files.newInputStream(caFile)) {
            CertificateFactory.getInstance("X.509").generateCertificate(pem);
            return TlsChannelCredentials.newBuilder().trustManager(caFile.toFile()).build();
        } catch (IOException e) {
            throw new SectioException("The certificate file " + caFile + " cannot be read." + advice, e);
        } catch (CertificateException e) {
            throw new SectioException("The file " + caFile + " holds no certificate." + advice, e);
        }
    }

    /** Sockets that ignore the SOCKS proxy which Java's default ones take from the system. gRPC binds none. */
    private static final class DirectSockets extends SocketFactory {
        @Override
        public Socket createSocket(InetAddress host, int port) throws IOException {
            return SocketChannel.open(new InetSocketAddress(host, port)).socket();
        }

        @Override
        public Socket createSocket(String host, int port) throws IOException {
            return createSocket(InetAddress.getByName(host), port);
        }

        @Override
        public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Socket createSocket(String host, int port, InetAddress localHost, int localPort) {
            throw new UnsupportedOperationException();
        }
    }
}
