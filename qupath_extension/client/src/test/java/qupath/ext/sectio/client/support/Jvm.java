package qupath.ext.sectio.client.support;

import java.io.IOException;
import java.util.stream.Stream;

/** Another JVM, which plays a second QuPath or one that is killed. */
public final class Jvm {

    private Jvm() {
    }

    public static Process start(Class<?> main, Object... arguments) throws IOException {
        var builder = new ProcessBuilder(ProcessHandle.current().info().command().orElseThrow(),
                "-cp", System.getProperty("java.class.path"), main.getName());
        Stream.of(arguments).map(Object::toString).forEach(builder.command()::add);
        return builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    }
}
