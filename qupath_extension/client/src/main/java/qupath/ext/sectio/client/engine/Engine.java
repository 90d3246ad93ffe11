package qupath.ext.sectio.client.engine;

import com.google.common.base.Throwables;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.rpc.Server;

/**
 * Sectio's private server on this computer. It starts when it is first needed, stays warm, and starts again after a
 * crash. It ends when its stdin closes, which the system sees to even if this JVM is killed.
 */
public final class Engine implements AutoCloseable {
    private static final Map<EngineSettings, Engine> SHARED = new ConcurrentHashMap<>();
    private static final String READY = "Sectio \\S+ listening on 127\\.0\\.0\\.1:";
    /** A virus scanner can hold up the first import of torch for minutes. */
    private static final int START_MINUTES = 5;

    private final Installer installer;
    private final EngineLog log;
    private final ReentrantLock starting = new ReentrantLock();
    private volatile Child child;
    private Server server;

    Engine(Installer installer) {
        this.installer = installer;
        log = installer.settings().log();
    }

    /** Returns this JVM's one engine for these settings. Nothing starts yet. */
    public static Engine shared(EngineSettings settings) {
        return SHARED.computeIfAbsent(settings, key -> new Engine(new Installer(key, Host.current(), Payload.BUNDLED)));
    }

    /**
     * Returns the running server, first setting it up and starting it if need be. After a failure, just call again.
     *
     * @param consent is asked before anything is downloaded, and throws to refuse
     */
    public Server server(Consumer<SetupPlan> consent, Monitor monitor) {
        monitor.waitUntil(starting::tryLock);
        try {
            if (child == null || !child.process.isAlive()) {
                server = start(consent, monitor);
            }
            return server;
        } catch (IOException | UncheckedIOException e) {
            // An interrupt closes files under the thread that uses them.
            monitor.checkCancelled();
            throw new SectioException("Sectio's engine cannot work in " + installer.settings().home() + " (" + e
                    + "). Check that the disk has room, and that you may write and run programs there.", e);
        } finally {
            starting.unlock();
        }
    }

    /** Stops the process. It starts again when it is next needed. */
    @Override
    public void close() {
        Optional.ofNullable(child).ifPresent(Child::kill);
    }

    private Server start(Consumer<SetupPlan> consent, Monitor monitor) throws IOException {
        Path models = Files.createDirectories(installer.settings().home().resolve("models"));
        Installation installation = installer.install(consent, monitor);
        ProcessBuilder builder = installation.python(installer.host(), "-m", "sectio", "serve", "--port", "0",
                "--exit-with-stdin", "--models", models.toString(), "--allow-training");
        String token = UUID.randomUUID().toString();
        builder.environment().put("SECTIO_TOKEN", token);
        monitor.report(Progress.of("Starting the engine"));
        Child started;
        try {
            started = new Child(builder, log);
        } catch (IOException e) {
            installation.release().run();
            throw installer.failureToStart(e.getMessage(), monitor);
        }
        child = started;
        started.process.onExit().thenRun(installation.release());
        var limit = CompletableFuture.runAsync(
                started::kill, CompletableFuture.delayedExecutor(START_MINUTES, TimeUnit.MINUTES));
        Optional<String> ready = started.follow(line -> line.matches(READY + "\\d+"), monitor);
        limit.cancel(false);
        if (ready.isEmpty()) {
            throw installer.failureToStart(started.lastWords(), monitor);
        }
        return Server.onLoopback(Integer.parseInt(ready.get().replaceFirst(READY, "")), token, failure -> {
            log.write("The engine does not answer, so it is stopped: " + Throwables.getCausalChain(failure));
            started.kill();
            return new SectioException("Sectio's engine stopped unexpectedly, perhaps for lack of memory. "
                    + "Try again: it restarts by itself. " + log.pointer(), failure);
        });
    }
}
