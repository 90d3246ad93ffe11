package qupath.ext.sectio.client.engine;

import com.google.common.base.Ascii;
import com.google.common.collect.ObjectArrays;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;

/** Has uv make a virtual environment with the pinned libraries, from the internet or from a folder of wheels. */
final class Uv {
    static final String NETWORK_ADVICE = "Check the internet connection and try again. "
            + "Where downloads are blocked, use a folder of wheels, an existing environment or a shared server.";
    private static final String INSTALLING = "Installing the libraries";
    /** From 0.11 on. Older ones ignore UV_SYSTEM_CERTS, and so a hospital's certificate. */
    private static final String NEW_ENOUGH = "uv ([1-9]|0\\.(1[1-9]|[2-9]\\d|\\d{3})).*";

    private final Installer installer;
    private final Optional<Path> wheels;
    private final Path scratch;
    private final Monitor monitor;
    private final Path program;
    private final Map<String, String> variables = new HashMap<>(Map.of("NO_COLOR", "1"));

    /** Takes the user's uv, or else unpacks one that leaves nothing behind but Python, beside the scratch folder. */
    Uv(Installer installer, Path scratch, Monitor monitor) throws IOException {
        this.installer = installer;
        this.scratch = scratch;
        this.monitor = monitor;
        wheels = installer.settings().wheels();
        Host host = installer.host();
        if (wheels.isEmpty()) {
            variables.putAll(Network.of(host).variables());
        }
        Optional<Path> installed = installed(host);
        if (installed.isPresent()) {
            program = installed.get();
            return;
        }
        UvRelease release = installer.payload().uv().apply(host.platform());
        Payload.unzip(wheels.isPresent() ? release.readFrom(wheels.get()) : release.download(Network.of(host), monitor),
                scratch);
        program = scratch.resolve(release.fileName().replaceFirst("-py3-.*", ".data/scripts/uv")
                + (host.isWindows() ? ".exe" : ""));
        program.toFile().setExecutable(true);
        variables.put("UV_CACHE_DIR", scratch.resolve("cache").toString());
        variables.put("UV_PYTHON_INSTALL_DIR", scratch.resolveSibling("python").toString());
    }

    /** Returns the user's own uv, if it is new enough. A program started from the desktop has a short PATH. */
    static Optional<Path> installed(Host host) {
        List<String> usualFolders = host.variable("USERPROFILE", "HOME").stream()
                .flatMap(home -> Stream.of(home + "/.local/bin", home + "/.cargo/bin", "/opt/homebrew/bin")).toList();
        return host.find("uv", usualFolders).filter(program -> host.ask(program, "--version").matches(NEW_ENOUGH));
    }

    void build(Path folder) throws IOException {
        monitor.report(Progress.of("Setting up Python"));
        String version = installer.payload().python();
        String python = installer.host().platform().python(version);
        require(run("venv", "--no-project", "--python", python, folder.toString()), wheels.isEmpty() ? NETWORK_ADVICE
                : "With a folder of wheels nothing is downloaded, so install Python " + version + " (64-bit) first.");
        Files.writeString(scratch.resolve("requirements.txt"), installer.payload().requirements());
        if (wheels.isPresent()) {
            // As an address, because uv splits a path at its commas.
            String address = wheels.get().toUri().toASCIIString().replace(",", "%2C");
            require(install(folder, "--no-index", "--find-links", address), "The folder " + wheels.get()
                    + " must hold the wheels for Sectio " + Jar.VERSION + " on this system.");
            return;
        }
        Optional<String> backend = installer.host().torchBackend(installer.settings().gpu());
        String failure = backend.isEmpty() ? install(folder) : install(folder, "--torch-backend", backend.get());
        if (backend.isPresent() && failure.matches("(?s).*(pytorch\\.org|No solution found).*")) {
            installer.settings().log().write("PyTorch's own index did not serve, so torch comes from PyPI.");
            failure = install(folder);
        }
        require(failure, !failure.matches("(?s).*(no usable wheels|matching platform tag).*") ? NETWORK_ADVICE
                : "It needs Windows 10, macOS 14, Linux with glibc 2.28, or later. Else use a shared server.");
    }

    private String install(Path folder, String... source) throws IOException {
        monitor.report(Progress.of(INSTALLING));
        String[] command = {"pip", "install", "--python", folder.toString(), "--no-build", "-r", "requirements.txt"};
        return run(ObjectArrays.concat(command, source, String.class));
    }

    /** Returns uv's output if it failed, and else "". */
    private String run(String... arguments) throws IOException {
        ProcessBuilder builder = installer.host().command(program, arguments).directory(scratch.toFile());
        wheels.ifPresent(folder -> builder.command().add("--offline"));
        variables.forEach(builder.environment()::putIfAbsent);
        var child = new Child(builder, installer.settings().log());
        return child.finish(new DownloadProgress(monitor), monitor) ? "" : child.output() + "\n";
    }

    /** Gives uv's error on one line, without the warnings before it and the hints after it. */
    private void require(String failure, String advice) {
        if (failure.isEmpty()) {
            return;
        }
        String error = failure.lines().map(String::strip)
                .dropWhile(line -> !line.startsWith("error:") && !line.startsWith("×"))
                .takeWhile(line -> !line.isEmpty() && !line.startsWith("hint:"))
                .map(line -> line.replaceFirst("^(error:|[×╰├│─▶]+)\\s*", "")).collect(Collectors.joining(" "));
        boolean isFull = failure.matches("(?s).*(No space left|not enough space|quota exceeded).*");
        throw new SectioException("Sectio's engine could not be set up ("
                + (error.isEmpty() ? "uv gave no reason" : Ascii.truncate(error, 400, "...")) + "). "
                + (isFull ? "Make room on the disk and try again." : advice) + " "
                + installer.settings().log().pointer());
    }

    /** Reads progress from uv's output, which announces each large file and then its arrival. */
    static final class DownloadProgress implements Consumer<String> {
        private static final Pattern BEGUN = Pattern.compile("Downloading (\\S+) .*?\\(([\\d.]+)([MG])iB\\)");
        private static final Pattern ARRIVED = Pattern.compile(" Download(?:ed|ing) (\\S+).*");

        private final Monitor monitor;
        private final Map<String, Double> awaited = new HashMap<>();
        private double totalMebibytes;

        DownloadProgress(Monitor monitor) {
            this.monitor = monitor;
        }

        @Override
        public void accept(String line) {
            Matcher begun = BEGUN.matcher(line);
            Matcher arrived = ARRIVED.matcher(line);
            if (begun.matches()) {
                double mebibytes = Double.parseDouble(begun.group(2)) * (begun.group(3).equals("G") ? 1024 : 1);
                awaited.put(begun.group(1), mebibytes);
                totalMebibytes += mebibytes;
            } else if (!arrived.matches() || awaited.remove(arrived.group(1)) == null) {
                return;
            }
            double left = awaited.values().stream().mapToDouble(Double::doubleValue).sum();
            monitor.report(awaited.entrySet().stream().max(Map.Entry.comparingByValue())
                    .map(largest -> new Progress("Downloading " + largest.getKey(), 1 - left / totalMebibytes))
                    .orElse(Progress.of(INSTALLING)));
        }
    }
}
