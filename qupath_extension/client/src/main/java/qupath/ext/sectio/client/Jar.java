package qupath.ext.sectio.client;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** What the extension's jar holds besides its classes. */
public final class Jar {
    /** Sectio's version, as in "1.2.3", which the extension shares with the Python package that it carries. */
    public static final String VERSION = text(Jar.class, "version.txt").strip();

    private Jar() {
    }

    /** Reads a file that lies beside a class. */
    public static byte[] bytes(Class<?> neighbour, String name) {
        try (InputStream file = neighbour.getResourceAsStream(name)) {
            return Objects.requireNonNull(file, "This build of Sectio lacks " + name).readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static String text(Class<?> neighbour, String name) {
        return new String(bytes(neighbour, name), StandardCharsets.UTF_8);
    }
}
