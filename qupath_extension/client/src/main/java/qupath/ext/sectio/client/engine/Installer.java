package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Consumer;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;

/**
 * Keeps the private installation in step with the jar. It has two parts: an environment with the libraries,
 * which is large and seldom changes, and Sectio's own code, which is only unpacked from the jar.
 */
record Installer(EngineSettings settings, Host host, Payload payload) {

    /** Returns the user's own environment, or else the installation for this jar, first building what is missing. */
    Installation install(Consumer<SetupPlan> consent, Monitor monitor) throws IOException {
        if (settings.environment().isPresent()) {
            return Installation.existing(settings.environment().get(), settings.home());
        }
        try (var store = new Store(settings, monitor)) {
            Path code = code(store);
            Optional<Path> present = libraries(store);
            Path libraries = present.isPresent() ? present.get() : buildLibraries(store, code, consent, monitor);
            store.keepOnly(List.of(code, libraries));
            return new Installation(Installation.pythonIn(libraries).orElseThrow(), code, store.lease());
        }
    }

    /** Explains why the engine did not start, and has the next set-up replace what is damaged. */
    SectioException failureToStart(String reason, Monitor monitor) throws IOException {
        String advice = "Try again: whatever is damaged, as by a virus scanner, will be set up anew. ";
        if (settings.environment().isPresent()) {
            advice = !reason.contains("No module named") ? ""
                    : "Install Sectio " + Jar.VERSION + " in " + settings.environment().get() + ". ";
        } else {
            // Fresh code costs nothing, so the libraries go only if they fail with that too.
            try (var store = new Store(settings, monitor)) {
                for (Path code : store.whole("code-")) {
                    store.unmark(code);
                }
                Optional<Path> libraries = libraries(store);
                if (libraries.isPresent() && fault(libraries.get(), code(store), monitor).isPresent()) {
                    store.unmark(libraries.get());
                }
            }
        }
        return new SectioException(
                "Sectio's engine did not start (" + reason + "). " + advice + settings.log().pointer());
    }

    /** An environment's Python is gone if the user removed the one that it was made from. */
    private Optional<Path> libraries(Store store) throws IOException {
        return store.whole(payload.librariesName(settings.gpu())).stream()
                .filter(part -> Installation.pythonIn(part).isPresent()).findFirst();
    }

    private Path code(Store store) throws IOException {
        byte[] wheel = payload.wheel().get();
        String name = Payload.name("code-", wheel);
        if (store.whole(name).isEmpty()) {
            Path folder = store.begin(name);
            Payload.unzip(wheel, folder);
            store.markWhole(folder);
        }
        return store.whole(name).getFirst();
    }

    private Path buildLibraries(Store store, Path code, Consumer<SetupPlan> consent, Monitor monitor)
            throws IOException {
        if (settings.wheels().isEmpty()) {
            consent.accept(SetupPlan.on(host, settings, payload.python(), !store.whole("libraries-").isEmpty()));
        } else if (!Files.isDirectory(settings.wheels().get())) {
            throw new SectioException("The folder of wheels, " + settings.wheels().get()
                    + ", does not exist. Choose another, or clear the setting to download the libraries.");
        }
        monitor.report(Progress.of("Preparing the set-up"));
        // The earlier engine stays until this one works, but the remains of failed attempts make room now.
        store.keepOnly(store.whole(""));
        Path scratch = store.begin("scratch");
        Path folder = store.begin(payload.librariesName(settings.gpu()));
        try {
            new Uv(this, scratch, monitor).build(folder);
            monitor.report(Progress.of("Checking the engine"));
            fault(folder, code, monitor).ifPresent(fault -> {
                String advice = !fault.toLowerCase(Locale.ROOT).contains("dll") ? ""
                        : "Install Microsoft's Visual C++ Redistributable, which PyTorch needs, and try again. ";
                throw new SectioException("Sectio's engine was installed but does not run here (" + fault + "). "
                        + advice + settings.log().pointer());
            });
            store.markWhole(folder);
            return folder;
        } catch (IOException | RuntimeException e) {
            store.delete(folder);
            throw e;
        } finally {
            store.delete(scratch);
        }
    }

    /** Loads what the server loads, which also compiles it for a quick first start. */
    private Optional<String> fault(Path libraries, Path code, Monitor monitor) {
        try {
            var child = new Child(Installation.existing(libraries, code)
                    .python(host, "-c", "import sectio.cli, sectio.rpc.server"), settings.log());
            return child.finish(line -> { }, monitor) ? Optional.empty() : Optional.of(child.lastWords());
        } catch (IOException e) {
            return Optional.of(e.getMessage());
        }
    }
}
