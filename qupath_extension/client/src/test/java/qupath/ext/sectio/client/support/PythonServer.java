package qupath.ext.sectio.client.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import qupath.ext.sectio.client.rpc.Server;

/** A real `sectio serve` on a free loopback port. */
public record PythonServer(Process process, int port) implements AutoCloseable {

    public static final String TOKEN = "a-token-for-the-tests";

    private static PythonServer shared;

    /** Returns one that works on a slide at a time, for the tests that leave it running. It ends with the JVM. */
    public static synchronized PythonServer shared() {
        if (shared == null) {
            shared = start("--jobs", "1", "--queue", "1");
        }
        return shared;
    }

    public static PythonServer start(String... options) {
        var builder = new ProcessBuilder(
                Python.program("python").toString(), "-m", "sectio", "serve", "--port", "0", "--exit-with-stdin");
        builder.command().addAll(List.of(options));
        builder.environment().put("SECTIO_TOKEN", TOKEN);
        try {
            Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
            String ready = process.inputReader().readLine();
            assertThat(ready).contains("listening on");
            return new PythonServer(process, Integer.parseInt(ready.substring(ready.lastIndexOf(':') + 1)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public Server client() {
        return Requests.onLoopback(port, TOKEN);
    }

    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().join();
    }
}
