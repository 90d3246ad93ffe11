package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import com.sun.net.httpserver.BasicAuthenticator;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A hospital's network, on loopback: a proxy, and behind it a mirror with a certificate of its own. */
class NetworkTest extends SetupFixture {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final char[] STORE_PASSWORD = "for-tests".toCharArray();

    @Test
    void theSetUpFollowsPipsProxyMirrorAndCertificateFromTheFirstDownloadOn() throws Exception {
        Path certificate = temporary.resolve("hospital.pem");
        HttpsServer mirror = mirror(certificate);
        try (var proxy = new ServerSocket(0, 50, LOOPBACK)) {
            Thread.ofPlatform().daemon().start(() -> tunnel(proxy, mirror.getAddress().getPort()));
            // The mirror's address is a port that refuses, so only the proxy leads there.
            String settings = "[global]\nindex-url = https://lab:secret1@localhost:"
                    + depot.refusingProxy.getLocalPort()
                    + "/simple\nproxy = http://me:secret2@127.0.0.1:" + proxy.getLocalPort() + "\n";
            Path pip = Files.writeString(temporary.resolve("pip.conf"), settings);
            depot.variables.keySet().removeAll(Set.of("UV_DEFAULT_INDEX", "ALL_PROXY", "NO_PROXY"));
            depot.variables.put("PIP_CONFIG_FILE", pip.toString());
            assertFails("certif", () -> setUp(FIRST_JAR)).hasMessageNotContaining("secret");
            assertThat(asked.getFirst().description()).contains("from localhost").doesNotContain("secret");
            assertThat(depot.requests).isEmpty();

            Files.writeString(pip, settings + "cert = " + certificate + "\n");
            setUp(FIRST_JAR);
            assertThat(depot.requests).contains(Depot.UV_WHEEL, "library-1-py3-none-any.whl");
            assertThat(log()).doesNotContain("secret");
        } finally {
            mirror.stop(0);
        }
    }

    @Test
    void uvsDefaultIndexIsTheMirrorAndTheEnvironmentOverrulesIt() throws IOException {
        String file = Files.writeString(temporary.resolve("uv.toml"), """
                [[index]]
                url = "http://127.0.0.1:1/extra"

                [[index]]
                url = "http://127.0.0.1:1/ours"
                default = true
                """).toString();
        assertThat(Network.of(new Host("Linux", "amd64", Map.of("UV_CONFIG_FILE", file))).mirror())
                .contains(URI.create("http://127.0.0.1:1/ours/"));
        assertThat(Network.of(new Host("Linux", "amd64", Map.of("UV_CONFIG_FILE", file,
                "PIP_INDEX_URL", "http://127.0.0.1:1/other/"))).mirror())
                        .contains(URI.create("http://127.0.0.1:1/other/"));
    }

    @ParameterizedTest
    @DisabledOnOs(OS.WINDOWS)
    @CsvSource(delimiter = '|', value = {
        "Windows 11|reg.exe|ProxyEnable  REG_DWORD  0x1\\nProxyServer  REG_SZ  localhost:81|http://localhost:81",
        "Windows 11|reg.exe|ProxyEnable  REG_DWORD  0x1\\nProxyServer  REG_SZ  "
                + "http=localhost:80;https=localhost:81;ftp=localhost:82|http://localhost:81",
        "Windows 11|reg.exe|ProxyEnable  REG_DWORD  0x0\\nProxyServer  REG_SZ  localhost:81|",
        "Mac OS X|scutil|HTTPSEnable : 1\\nHTTPSPort : 81\\nHTTPSProxy : localhost|http://localhost:81"})
    void theSystemsOwnProxyIsFound(String os, String program, String answer, URI proxy) throws IOException {
        HostTest.script(temporary.resolve(program), "printf '" + answer + "\\n'");
        assertThat(Network.of(new Host(os, "amd64", Map.of("PATH", temporary.toString()))).proxy())
                .isEqualTo(Optional.ofNullable(proxy));
    }

    private HttpsServer mirror(Path certificate) throws Exception {
        Path file = temporary.resolve("keys.p12");
        assertThat(new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-genkeypair", "-alias", "mirror", "-keyalg", "EC", "-dname", "CN=localhost", "-ext",
                        "san=dns:localhost",
                "-keystore", file.toString(), "-storepass", new String(STORE_PASSWORD)).start().waitFor()).isZero();
        KeyStore keys = KeyStore.getInstance(file.toFile(), STORE_PASSWORD);
        Files.writeString(certificate, "-----BEGIN CERTIFICATE-----\n"
                + Base64.getMimeEncoder().encodeToString(keys.getCertificate("mirror").getEncoded())
                + "\n-----END CERTIFICATE-----\n");
        var managers = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        managers.init(keys, STORE_PASSWORD);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(managers.getKeyManagers(), null, null);
        HttpsServer server = HttpsServer.create(new InetSocketAddress(LOOPBACK, 0), 0);
        server.setHttpsConfigurator(new HttpsConfigurator(context));
        server.createContext("/", depot::answer).setAuthenticator(new BasicAuthenticator("mirror") {
            @Override
            public boolean checkCredentials(String user, String password) {
                return user.equals("lab") && password.equals("secret1");
            }
        });
        server.start();
        return server;
    }

    /** Leads every tunnel that comes with the password to the one port, until the proxy is closed. */
    private static void tunnel(ServerSocket proxy, int port) {
        String password = Base64.getEncoder().encodeToString("me:secret2".getBytes(StandardCharsets.UTF_8));
        while (!proxy.isClosed()) {
            try {
                Socket client = proxy.accept();
                var head = new StringBuilder();
                for (int next = 0; next >= 0 && head.indexOf("\r\n\r\n") < 0; head.append((char) next)) {
                    next = client.getInputStream().read();
                }
                boolean isKnown = head.indexOf(password) >= 0;
                client.getOutputStream().write((isKnown ? "HTTP/1.1 200 OK\r\n\r\n" : "HTTP/1.1 407 Who is there\r\n"
                        + "Proxy-Authenticate: Basic realm=\"proxy\"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
                        .getBytes(StandardCharsets.UTF_8));
                if (isKnown) {
                    var server = new Socket(LOOPBACK, port);
                    pipe(client, server);
                    pipe(server, client);
                } else {
                    client.close();
                }
            } catch (IOException e) {
                // The proxy was closed, or this client has gone.
            }
        }
    }

    private static void pipe(Socket from, Socket to) {
        Thread.ofPlatform().daemon().start(() -> {
            try (to) {
                from.getInputStream().transferTo(to.getOutputStream());
            } catch (IOException e) {
                // The other direction has closed both.
            }
        });
    }
}
