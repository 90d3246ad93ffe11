package qupath.ext.sectio.client.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The project's Python environment. */
public final class Python {

    public static final Path VENV = Path.of(System.getProperty("sectio.venv"));
    public static final boolean ON_WINDOWS = System.getProperty("os.name").startsWith("Windows");

    private Python() {
    }

    public static Path program(String name) {
        return VENV.resolve(ON_WINDOWS ? "Scripts/" + name + ".exe" : "bin/" + name);
    }

    /** Runs a script, and returns what it printed. */
    public static String run(String script, Object... arguments) {
        var command = new ArrayList<>(List.of(program("python").toString(), "-X", "utf8", "-"));
        Stream.of(arguments).map(Object::toString).forEach(command::add);
        try {
            Process process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
            try (OutputStream input = process.getOutputStream()) {
                input.write(script.getBytes(StandardCharsets.UTF_8));
            }
            String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            assertThat(process.onExit().join().exitValue()).as(script).isZero();
            return output.strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
