package qupath.ext.sectio.client.engine;

import com.google.common.base.Ascii;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Version;
import qupath.ext.sectio.client.engine.SetupPlan.TorchBuild;
import qupath.ext.sectio.client.engine.Uv.DownloadProgress;

/** Has uv make a virtual environment with the pinned libraries, from the internet or from a folder of wheels. */
record EnvironmentBuilder(Uv uv, Path scratch, Optional<Path> wheels, boolean gpu, Monitor monitor) {

    private static final String REQUIREMENTS = "requirements.txt";
    private static final Pattern DISK_FULL = Pattern.compile("No space left|not enough space|quota exceeded");
    private static final Pattern NO_WHEEL = Pattern.compile("no usable wheels|matching platform tag");
    private static final Pattern TORCH_UNAVAILABLE = Pattern.compile("pytorch\\.org|No solution found");

    void build(Path folder, Payload payload) throws IOException {
        makeEnvironment(folder, payload.python());
        Files.writeString(scratch.resolve(REQUIREMENTS), payload.requirements());
        Path python = Installation.pythonIn(folder).orElseThrow(() -> new IOException("uv made no Python"));
        if (wheels.isPresent()) {
            installFromFolder(python, wheels.get());
        } else {
            download(python);
        }
    }

    private void makeEnvironment(Path folder, String version) throws IOException {
        monitor.report(Progress.of("Setting up Python"));
        String python = uv.host().platform().python(version);
        require(run(List.of("venv", "--no-project", "--python", python, folder.toString()), List.of()),
                wheels.isPresent() ? "With a folder of wheels nothing is downloaded, so install Python " + version
                        + " (64-bit) first." : Uv.NETWORK_ADVICE);
    }

    private void installFromFolder(Path python, Path folder) throws IOException {
        // As an address, because uv splits a path at its commas.
        String address = folder.toUri().toASCIIString().replace(",", "%2C");
        require(install(python, List.of("--no-index", "--find-links", address)),
                "The folder " + folder + " must hold the wheels for Sectio " + Version.current() + " on this system.");
    }

    private void download(Path python) throws IOException {
        TorchBuild torch = TorchBuild.choose(uv.host(), gpu);
        Optional<String> failure = install(python, torch.uvArguments());
        if (torch != TorchBuild.PYPI && failure.filter(TORCH_UNAVAILABLE.asPredicate()).isPresent()) {
            uv.log().write("PyTorch's own index did not serve, so torch comes from PyPI.");
            failure = install(python, TorchBuild.PYPI.uvArguments());
        }
        require(failure, Uv.NETWORK_ADVICE);
    }

    private Optional<String> install(Path python, List<String> source) throws IOException {
        monitor.report(Progress.of(DownloadProgress.INSTALLING));
        return run(List.of("pip", "install", "--python", python.toString(), "--no-build", "-r", REQUIREMENTS), source);
    }

    private Optional<String> run(List<String> command, List<String> more) throws IOException {
        var arguments = new ArrayList<>(command);
        arguments.addAll(more);
        wheels.ifPresent(folder -> arguments.add("--offline"));
        Map<String, String> network = wheels.isPresent() ? Map.of() : Network.of(uv.host()).variables();
        return uv.run(scratch, arguments, network, new DownloadProgress(monitor), monitor);
    }

    private void require(Optional<String> failure, String advice) {
        failure.ifPresent(output -> {
            throw new SectioException(Kind.ENGINE_FAILED, "Sectio's engine could not be set up (" + reason(output)
                    + "). " + particularAdvice(output).orElse(advice) + " " + uv.log().pointer());
        });
    }

    private Optional<String> particularAdvice(String output) {
        if (DISK_FULL.matcher(output).find()) {
            return Optional.of("Make room on the disk and try again.");
        }
        if (wheels.isEmpty() && NO_WHEEL.matcher(output).find()) {
            return Optional.of("It needs Windows 10, macOS 14, Linux with glibc 2.28, or later. "
                    + "On an older system, use a shared server.");
        }
        return Optional.empty();
    }

    /** Returns uv's error on one line, without the warnings before it and the hints after it. */
    private static String reason(String output) {
        String error = output.lines().map(String::strip)
                .dropWhile(line -> !line.startsWith("error:") && !line.startsWith("×"))
                .takeWhile(line -> !line.isEmpty() && !line.startsWith("hint:"))
                .map(line -> line.replaceFirst("^(error:|[×╰├│─▶]+)\\s*", ""))
                .collect(Collectors.joining(" "));
        return error.isEmpty() ? "uv gave no reason" : Ascii.truncate(error, 400, "...");
    }
}
