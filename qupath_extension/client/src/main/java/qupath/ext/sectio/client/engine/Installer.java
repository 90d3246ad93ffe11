package qupath.ext.sectio.client.engine;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.engine.Host.Platform;
import qupath.ext.sectio.client.engine.Store.HeldFile;

/**
 * Keeps the private installation in step with the jar. It has two parts: an environment with the libraries,
 * which is large and seldom changes, and Sectio's own code, which is only unpacked from the jar.
 */
final class Installer {

    private static final String LIBRARIES = "libraries-";
    private static final String CODE = "code-";

    private final EngineSettings settings;
    private final Host host;
    private final EngineLog log;
    private final Supplier<Payload> payloads;
    private final Function<Platform, UvRelease> uvReleases;
    private final Store store;

    Installer(EngineSettings settings, Host host, EngineLog log, Supplier<Payload> payloads,
            Function<Platform, UvRelease> uvReleases) {
        this.settings = settings;
        this.host = host;
        this.log = log;
        this.payloads = payloads;
        this.uvReleases = uvReleases;
        store = new Store(settings.home().resolve("engine"), log);
    }

    /** Returns what {@link #install} would download. */
    Optional<SetupPlan> plan() throws IOException {
        Payload payload = payloads.get();
        if (settings.wheels().isPresent() || libraries(payload).isPresent()) {
            return Optional.empty();
        }
        return Optional.of(SetupPlan.on(
                host, settings.gpu(), payload.python(), !store.whole(LIBRARIES).isEmpty(), settings.home()));
    }

    /** Returns the installation for this jar, first building what is missing. The caller must release it. */
    Installation install(boolean mayDownload, Monitor monitor) throws IOException {
        Payload payload = payloads.get();
        HeldFile lock = store.lock(monitor);
        try (lock) {
            Optional<SetupPlan> unagreed = mayDownload ? Optional.empty() : plan();
            if (unagreed.isPresent()) {
                throw new SectioException(Kind.SETUP_NEEDED, unagreed.get().description());
            }
            Path code = code(payload);
            Optional<Path> present = libraries(payload);
            Path libraries = present.isPresent() ? present.get() : buildLibraries(payload, code, monitor);
            store.keepOnly(List.of(code, libraries));
            return new Installation(Installation.pythonIn(libraries).orElseThrow(), code, store.lease()::close);
        }
    }

    /** After a failed start: if the installation no longer works, has the next set-up replace it, and returns true. */
    boolean discardIfDamaged(Installation installation, Monitor monitor) throws IOException {
        if (fault(installation, monitor).isEmpty()) {
            return false;
        }
        // Fresh code costs nothing, so the libraries go only if they fail with that too.
        HeldFile lock = store.lock(monitor);
        try (lock) {
            store.unmark(installation.directory());
            Path code = code(payloads.get());
            if (fault(new Installation(installation.python(), code, () -> { }), monitor).isPresent()) {
                store.unmark(installation.python().getParent().getParent());
            }
        }
        return true;
    }

    /** An environment's Python is gone if the user removed the one that it was made from. */
    private Optional<Path> libraries(Payload payload) throws IOException {
        return store.whole(LIBRARIES + payload.librariesId(settings.gpu())).stream()
                .filter(part -> Installation.pythonIn(part).isPresent()).findFirst();
    }

    private Path code(Payload payload) throws IOException {
        List<Path> present = store.whole(CODE + payload.codeId());
        if (!present.isEmpty()) {
            return present.getFirst();
        }
        Path folder = store.begin(CODE + payload.codeId());
        try (var zip = new ZipInputStream(new ByteArrayInputStream(payload.wheel()))) {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                Path file = folder.resolve(entry.getName()).normalize();
                if (!entry.isDirectory() && file.startsWith(folder.normalize())) {
                    Files.createDirectories(file.getParent());
                    Files.copy(zip, file);
                }
            }
        }
        store.markWhole(folder);
        return folder;
    }

    private Path buildLibraries(Payload payload, Path code, Monitor monitor) throws IOException {
        settings.wheels().filter(wheels -> !Files.isDirectory(wheels)).ifPresent(wheels -> {
            throw new SectioException(Kind.ENGINE_FAILED, "The folder of wheels, " + wheels
                    + ", does not exist. Choose another, or clear the setting to download the libraries.");
        });
        monitor.report(Progress.of("Preparing the set-up"));
        // The earlier engine stays until this one works, but the remains of failed attempts make room now.
        store.keepOnly(store.whole(""));
        Path scratch = store.begin("scratch");
        Path folder = store.begin(LIBRARIES + payload.librariesId(settings.gpu()));
        boolean whole = false;
        try {
            Uv uv = uv(scratch, monitor);
            new EnvironmentBuilder(uv, scratch, settings.wheels(), settings.gpu(), monitor).build(folder, payload);
            monitor.report(Progress.of("Checking the engine"));
            var built = new Installation(Installation.pythonIn(folder).orElseThrow(), code, () -> { });
            fault(built, monitor).ifPresent(fault -> {
                throw new SectioException(Kind.ENGINE_FAILED, "Sectio's engine was installed but does not run here ("
                        + fault + "). " + windowsAdvice(fault) + log.pointer());
            });
            store.markWhole(folder);
            whole = true;
            return folder;
        } finally {
            store.delete(scratch);
            if (!whole) {
                store.delete(folder);
            }
        }
    }

    private Uv uv(Path scratch, Monitor monitor) throws IOException {
        Optional<Path> installed = Uv.installed(host);
        if (installed.isPresent()) {
            return new Uv(installed.get(), Map.of(), host, log);
        }
        UvRelease release = uvReleases.apply(host.platform());
        byte[] wheel = settings.wheels().isPresent()
                ? release.readFrom(settings.wheels().get()) : release.download(Network.of(host), monitor);
        return Uv.unpack(wheel, scratch, store.root().resolve("python"), host, log);
    }

    /** Loads what the server loads, which also compiles it for a quick first start. */
    private Optional<String> fault(Installation installation, Monitor monitor) {
        try {
            var child = new Child(installation.python(host, "-c", "import sectio.cli, sectio.rpc.server"), log::write);
            return child.finish(line -> { }, monitor) ? Optional.empty()
                    : Optional.of(child.output().isEmpty() ? "it gave no reason" : child.output().getLast().strip());
        } catch (IOException e) {
            return Optional.of(e.getMessage());
        }
    }

    private static String windowsAdvice(String fault) {
        return fault.toLowerCase(Locale.ROOT).contains("dll")
                ? "Install Microsoft's Visual C++ Redistributable, which PyTorch needs, and try again. " : "";
    }
}
