package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.client.support.Requests;

/** A shared server with its own certificate. */
class TlsTest {

    @TempDir
    static Path folder;
    private static PythonServer server;

    @BeforeAll
    static void startServer() {
        Python.run("""
                import datetime, pathlib, sys
                from cryptography import x509
                from cryptography.hazmat.primitives import hashes, serialization as s
                from cryptography.hazmat.primitives.asymmetric import ec
                now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
                for stem in ("lab", "other"):
                    key = ec.generate_private_key(ec.SECP256R1())
                    name = x509.Name.from_rfc4514_string(f"CN={stem}")
                    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
                    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
                    path = pathlib.Path(sys.argv[1], stem)
                    path.with_suffix(".pem").write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(s.Encoding.PEM))
                    path.with_suffix(".key").write_bytes(
                        key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption()))
                """, folder);
        server = startWithTls();
    }

    @AfterAll
    static void stopServer() {
        server.close();
    }

    @Test
    void aTrustedServerSegments() {
        SlideResult result = client("localhost", server, "lab.pem")
                .segment(Pictures.glass(1500, 700), Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT);

        assertThat(result.models()).extracting(Model::name).containsExactly("tissue");
    }

    @Test
    void anotherCertificateIsNotTrusted() {
        assertFails("not trusted", () -> client("localhost", server, "other.pem").describe(Monitor.SILENT));
    }

    @Test
    void theNameMustBeOnTheCertificate() {
        assertFails("another name", () -> client("127.0.0.1", server, "lab.pem").describe(Monitor.SILENT));
    }

    @Test
    void anUnencryptedServerIsNoFallback() {
        assertFails("--tls-cert",
                () -> client("localhost", PythonServer.shared(), "lab.pem").describe(Monitor.SILENT));
    }

    @Test
    void anUnencryptedClientIsToldOfTheCertificate() {
        assertFails("certificate file", () -> server.client().describe(Monitor.SILENT));
    }

    @Test
    void aFileThatIsNoCertificateIsRefusedAtOnce() {
        assertFails("no certificate", () -> client("localhost", server, "lab.key"));
        assertFails("cannot be read", () -> client("localhost", server, "absent.pem"));
    }

    @Test
    void aServerKilledInMidSlideIsALostConnection() {
        try (PythonServer doomed = startWithTls()) {
            Pictures killing = Pictures.glass().before(doomed::close);

            assertFails("broke before", () -> client("localhost", doomed, "lab.pem")
                    .segment(killing, Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT));
        }
    }

    private static PythonServer startWithTls() {
        return PythonServer.start(
                "--tls-cert", folder.resolve("lab.pem").toString(), "--tls-key", folder.resolve("lab.key").toString());
    }

    private static Server client(String host, PythonServer target, String caFile) {
        return Server.connect(host + ":" + target.port(), PythonServer.TOKEN, Optional.of(folder.resolve(caFile)));
    }
}
