package qupath.ext.sectio.client.engine;

import com.google.common.hash.Hashing;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.engine.Host.Platform;

/**
 * What the jar carries for the engine.
 *
 * @param python the version of Python for which the requirements were pinned
 * @param wheel reads Sectio's own, which is pure Python
 */
record Payload(String python, String requirements, Supplier<byte[]> wheel, Function<Platform, UvRelease> uv) {
    static final Payload BUNDLED = new Payload("3.11", Jar.text(Payload.class, "requirements.txt"),
            () -> Jar.bytes(Payload.class, "sectio-" + Jar.VERSION + "-py3-none-any.whl"), UvRelease::pinned);

    /** Returns a name that changes only with the libraries, whatever line ends the jar's builder had. */
    String librariesName(boolean gpu) {
        return name("libraries-",
                (python + requirements.lines().toList() + (gpu ? "gpu" : "")).getBytes(StandardCharsets.UTF_8));
    }

    static String name(String kind, byte[] content) {
        return kind + Hashing.sha256().hashBytes(content).toString().substring(0, 10);
    }

    static void unzip(byte[] wheel, Path folder) throws IOException {
        try (var zip = new ZipInputStream(new ByteArrayInputStream(wheel))) {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                Path file = folder.resolve(entry.getName()).normalize();
                if (!entry.isDirectory() && file.startsWith(folder.normalize())) {
                    Files.createDirectories(file.getParent());
                    Files.copy(zip, file);
                }
            }
        }
    }
}
