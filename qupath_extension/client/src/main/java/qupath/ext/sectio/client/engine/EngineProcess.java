package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.client.Version;
import qupath.ext.sectio.client.rpc.RemoteServer;

/** The running Python server. It ends when its stdin closes, which the system sees to even if this JVM is killed. */
record EngineProcess(Child child, Server server, Installation installation) {

    private static final Pattern READY = Pattern.compile("Sectio \\S+ listening on 127\\.0\\.0\\.1:(\\d+)");
    /** A virus scanner can hold up the first import of torch for minutes. */
    private static final Duration START_LIMIT = Duration.ofMinutes(5);
    private static final int TOKEN_BYTES = 32;

    /** Starts it and waits until it listens. The installation is released when it stops, or fails to start. */
    static EngineProcess start(Installation installation, Path models, Host host, EngineLog log, Monitor monitor)
            throws IOException {
        Child child = null;
        boolean started = false;
        try {
            monitor.report(Progress.of(Waiting.STARTING));
            String token = newToken();
            ProcessBuilder builder = installation.python(host, "-m", "sectio", "serve", "--port", "0",
                    "--exit-with-stdin", "--models", Files.createDirectories(models).toString(), "--allow-training");
            builder.environment().put("SECTIO_TOKEN", token);
            child = new Child(builder, line -> log.write(line.replace(token, "<token>")));
            int port = awaitPort(child, monitor).orElse(0);
            if (port == 0) {
                throw failure(installation, child.output().stream().map(line -> line.replace(token, "<token>")), log);
            }
            started = true;
            return new EngineProcess(child, RemoteServer.onLoopback(port, token), installation);
        } finally {
            if (!started) {
                Optional.ofNullable(child).ifPresent(Child::kill);
                installation.release();
            }
        }
    }

    ProcessHandle handle() {
        return child.handle();
    }

    void stop() {
        child.kill();
        installation.release();
    }

    private static String newToken() {
        byte[] bytes = new byte[TOKEN_BYTES];
        new SecureRandom().nextBytes(bytes);
        return HexFormat.of().formatHex(bytes);
    }

    private static Optional<Integer> awaitPort(Child child, Monitor monitor) {
        Instant limit = Instant.now().plus(START_LIMIT);
        var port = new AtomicReference<Integer>();
        Consumer<String> listener = line ->
                READY.matcher(line).results().forEach(match -> port.set(Integer.valueOf(match.group(1))));
        Waiting.until(() -> !child.follow(listener) || port.get() != null || Instant.now().isAfter(limit), monitor);
        return Optional.ofNullable(port.get());
    }

    private static SectioException failure(Installation installation, Stream<String> output, EngineLog log) {
        String lastWords = output.filter(line -> !line.isBlank()).reduce((earlier, later) -> later)
                .orElse("it gave no reason").strip();
        String advice = lastWords.contains("No module named")
                ? "Install Sectio " + Version.current() + " for " + installation.python() + ". " : "";
        return new SectioException(Kind.ENGINE_FAILED,
                "Sectio's engine did not start (" + lastWords + "). " + advice + log.pointer());
    }
}
