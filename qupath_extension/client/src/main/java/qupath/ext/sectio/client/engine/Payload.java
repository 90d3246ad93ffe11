package qupath.ext.sectio.client.engine;

import com.google.common.hash.Hashing;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Version;

/**
 * What the jar carries for the engine.
 *
 * @param python the version of Python for which the requirements were pinned
 * @param wheel Sectio's own, which is pure Python
 */
record Payload(String python, String requirements, byte[] wheel) {

    private static final String PYTHON = "3.11";
    private static final int ID_LENGTH = 10;

    static Payload bundled() {
        return new Payload(PYTHON, new String(resource("requirements.txt"), StandardCharsets.UTF_8),
                resource("sectio-" + Version.current() + "-py3-none-any.whl"));
    }

    /** Returns an id that changes only with the libraries, whatever line ends the jar's builder had. */
    String librariesId(boolean gpu) {
        return id((python + requirements.lines().toList() + (gpu ? "gpu" : "")).getBytes(StandardCharsets.UTF_8));
    }

    String codeId() {
        return id(wheel);
    }

    private static String id(byte[] content) {
        return Hashing.sha256().hashBytes(content).toString().substring(0, ID_LENGTH);
    }

    private static byte[] resource(String name) {
        try (InputStream stream = Payload.class.getResourceAsStream(name)) {
            if (stream == null) {
                throw new SectioException(Kind.ENGINE_FAILED,
                        "This build of Sectio lacks " + name + ". Use the release jar, or an existing environment.");
            }
            return stream.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
