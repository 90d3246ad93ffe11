package qupath.ext.sectio.client.engine;

import com.google.common.base.Throwables;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.engine.Host.Platform;

/**
 * Sectio's private server on this computer. It starts with the first call, stays warm,
 * starts again after a crash, and ends when this JVM does, however that happens.
 * It downloads nothing except in {@link #setUp}.
 */
public final class Engine implements Server {

    private static final Map<EngineSettings, Engine> SHARED = new ConcurrentHashMap<>();

    private final EngineSettings settings;
    private final Host host;
    private final EngineLog log;
    private final Installer installer;
    private final ReentrantLock starting = new ReentrantLock();
    private final AtomicReference<EngineProcess> process = new AtomicReference<>();
    private final AtomicInteger closings = new AtomicInteger();

    Engine(EngineSettings settings, Host host, Supplier<Payload> payload, Function<Platform, UvRelease> uvReleases) {
        this.settings = settings;
        this.host = host;
        log = new EngineLog(settings.home().resolve("engine.log"));
        installer = new Installer(settings, host, log, payload, uvReleases);
    }

    /** Returns this JVM's one engine for these settings. Nothing starts yet. */
    public static Engine shared(EngineSettings settings) {
        return SHARED.computeIfAbsent(
                settings, key -> new Engine(key, Host.current(), Payload::bundled, UvRelease::pinned));
    }

    /**
     * Returns what has to be downloaded before the engine can start, if anything.
     * Until {@link #setUp} has done so, calls fail as {@link Kind#SETUP_NEEDED}. This can take a second or two.
     */
    public Optional<SetupPlan> pendingSetup() {
        return settings.environment().isPresent() ? Optional.empty() : onDisk(installer::plan);
    }

    /**
     * Installs whatever is missing. Call it only with the user's consent to the {@link #pendingSetup}.
     * If it fails or is cancelled, it can be called again.
     */
    public void setUp(Monitor monitor) {
        if (settings.environment().isEmpty()) {
            onDisk(() -> {
                installer.install(true, untilClosed(monitor)).release();
                return null;
            });
        }
    }

    /** Returns the file with the output of the set-up and of the server. It holds no token. */
    Path logFile() {
        return log.file();
    }

    @Override
    public ServerInfo describe(Monitor monitor) {
        return call(monitor, Server::describe);
    }

    @Override
    public SlideResult segment(PixelSource pixels, Options options, Scope scope, Monitor monitor) {
        return call(monitor, (server, watcher) -> server.segment(pixels, options, scope, watcher));
    }

    @Override
    public TrainResult train(
            Task task, String name, double minutes, String device, List<TrainingImage> images, Monitor monitor) {
        return call(monitor, (server, watcher) -> server.train(task, name, minutes, device, images, watcher));
    }

    /** Cancels what is running and stops the process. The next call starts it again. */
    @Override
    public void close() {
        closings.incrementAndGet();
        Optional.ofNullable(process.getAndSet(null)).ifPresent(EngineProcess::stop);
    }

    Optional<ProcessHandle> processHandle() {
        return Optional.ofNullable(process.get()).map(EngineProcess::handle);
    }

    private <R> R call(Monitor callers, BiFunction<Server, Monitor, R> action) {
        Monitor monitor = untilClosed(callers);
        for (boolean first = true; ; first = false) {
            EngineProcess running = running(monitor);
            try {
                return action.apply(running.server(), monitor);
            } catch (SectioException e) {
                if (e.kind() != Kind.UNREACHABLE && e.kind() != Kind.CONNECTION_LOST) {
                    throw e;
                }
                log.write("The engine does not answer, so it is stopped: " + Throwables.getCausalChain(e));
                running.stop();
                monitor.checkCancelled();
                // A process that died just before the call deserves no error. One that died of it would do so again.
                if (!first || e.kind() == Kind.CONNECTION_LOST) {
                    throw new SectioException(Kind.CONNECTION_LOST, "Sectio's engine stopped unexpectedly, perhaps "
                            + "for lack of memory. Try again: it restarts by itself. " + log.pointer(), e);
                }
            }
        }
    }

    private EngineProcess running(Monitor monitor) {
        Waiting.until(starting::tryLock, Waiting.STARTING, monitor);
        try {
            EngineProcess current = process.get();
            if (current == null || !current.handle().isAlive()) {
                Optional.ofNullable(current).ifPresent(EngineProcess::stop);
                current = onDisk(() -> start(monitor));
                process.set(current);
            }
            return current;
        } finally {
            starting.unlock();
        }
    }

    private EngineProcess start(Monitor monitor) throws IOException {
        Files.createDirectories(settings.home());
        Path models = settings.home().resolve("models");
        if (settings.environment().isPresent()) {
            var existing = Installation.existing(settings.environment().get(), settings.home());
            return EngineProcess.start(existing, models, host, log, monitor);
        }
        Installation installed = installer.install(false, monitor);
        try {
            return EngineProcess.start(installed, models, host, log, monitor);
        } catch (IOException | SectioException e) {
            monitor.checkCancelled();
            if (installer.discardIfDamaged(installed, monitor)) {
                throw new SectioException(Kind.ENGINE_FAILED, "Sectio's engine is damaged, perhaps by a virus scanner "
                        + "or a change of Python. Try again: it will be set up anew. " + log.pointer(), e);
            }
            throw e;
        }
    }

    private Monitor untilClosed(Monitor monitor) {
        int closingsBefore = closings.get();
        return new Monitor() {
            @Override
            public void report(Progress progress) {
                monitor.report(progress);
            }

            @Override
            public boolean isCancelled() {
                return closings.get() != closingsBefore || monitor.isCancelled();
            }
        };
    }

    private <R> R onDisk(DiskWork<R> work) {
        try {
            return work.run();
        } catch (IOException | UncheckedIOException e) {
            // An interrupt closes files under the thread that uses them.
            Monitor.SILENT.checkCancelled();
            throw new SectioException(Kind.ENGINE_FAILED, "Sectio's engine cannot work in " + settings.home() + " (" + e
                    + "). Check that the disk has room, and that you may write and run programs there.", e);
        }
    }

    private interface DiskWork<R> {
        R run() throws IOException;
    }
}
