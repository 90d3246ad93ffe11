package qupath.ext.sectio.client.engine;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import qupath.ext.sectio.client.SectioException;

/** This computer, as far as setting up and starting the engine depend on it. */
record Host(String osName, String osArch, Map<String, String> variables) {

    private static final double OLDEST_CAPABILITY = 7.5;
    private static final int OLDEST_DRIVER = 580;
    private static final Pattern CARD = Pattern.compile("(\\d+\\.\\d+), *(\\d+)");
    private static final int ANSWER_SECONDS = 15;
    /** Settings meant for the user's other Pythons and servers, which would break, redirect or slow down ours. */
    private static final List<String> FOREIGN = List.of(
            "PYTHONHOME", "PYTHONPATH", "PYTHONSAFEPATH", "PYTHONDONTWRITEBYTECODE", "UV_PYTHON", "SECTIO_TOKEN");

    static Host current() {
        return new Host(System.getProperty("os.name"), System.getProperty("os.arch"), System.getenv());
    }

    /** Returns the platform, or fails where PyTorch has no build. */
    Platform platform() {
        // An Intel QuPath runs emulated on Apple silicon, where the engine can still be native.
        boolean arm = osArch.equals("aarch64") || osName.startsWith("Mac") && find("sysctl", List.of())
                .filter(sysctl -> ask(sysctl, "-n", "hw.optional.arm64").equals("1")).isPresent();
        boolean intel = osArch.equals("amd64") || osArch.equals("x86_64");
        if (isWindows() && (intel || arm)) {
            return Platform.WINDOWS_X86_64;
        } else if (osName.startsWith("Mac") && arm) {
            return Platform.MACOS_AARCH64;
        } else if (osName.startsWith("Linux") && (intel || arm)) {
            return arm ? Platform.LINUX_AARCH64 : Platform.LINUX_X86_64;
        }
        throw new SectioException("Sectio's engine cannot run on " + osName + " with an " + osArch
                + " processor, for which PyTorch has no current build. Use a shared Sectio server instead.");
    }

    boolean isWindows() {
        return osName.startsWith("Windows");
    }

    /**
     * Returns uv's name for the build of torch to take from PyTorch's own index, or nothing for PyPI's. That is the
     * smallest, unless the user asks for the GPU. PyPI's has CUDA on Linux, and nowhere else.
     */
    Optional<String> torchBackend(boolean gpu) {
        Platform platform = platform();
        if (platform == Platform.MACOS_AARCH64 || platform == Platform.WINDOWS_X86_64 && !gpu) {
            return Optional.empty();
        }
        if (gpu && find("nvidia-smi", List.of()).stream()
                .map(program -> ask(program, "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"))
                .flatMap(cards -> CARD.matcher(cards).results())
                .noneMatch(card -> Double.parseDouble(card.group(1)) >= OLDEST_CAPABILITY
                        && Integer.parseInt(card.group(2)) >= OLDEST_DRIVER)) {
            throw new SectioException("This computer has no NVIDIA card that PyTorch can use. That takes compute "
                    + "capability " + OLDEST_CAPABILITY + " and driver " + OLDEST_DRIVER
                    + ", or later. Update the driver, or turn the graphics card off in Sectio's settings.");
        }
        return Optional.of(gpu ? "auto" : "cpu");
    }

    /** Returns the value of the first of these variables that is set. Windows spells PATH as "Path". */
    Optional<String> variable(String... names) {
        return Stream.of(names).flatMap(name -> Maps.filterKeys(variables, name::equalsIgnoreCase).values().stream())
                .map(String::strip).filter(value -> !value.isEmpty()).findFirst();
    }

    /** Looks for a program on the PATH, and then in the given folders. */
    Optional<Path> find(String program, List<String> otherFolders) {
        String name = isWindows() ? program + ".exe" : program;
        Stream<String> path = variable("PATH").stream().flatMap(value -> Stream.of(value.split(File.pathSeparator)));
        return Stream.concat(path, otherFolders.stream()).map(folder -> new File(folder, name))
                .filter(file -> file.isAbsolute() && file.isFile() && file.canExecute()).map(File::toPath).findFirst();
    }

    /** Returns the short answer of a program, or "" if it fails or hangs. */
    String ask(Path program, String... arguments) {
        try {
            Process process = command(program, arguments).redirectError(ProcessBuilder.Redirect.DISCARD).start();
            process.onExit().orTimeout(ANSWER_SECONDS, TimeUnit.SECONDS).exceptionally(e -> process.destroyForcibly());
            String answer = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
            return process.onExit().join().exitValue() == 0 ? answer : "";
        } catch (IOException e) {
            return "";
        }
    }

    /** Prepares a command. No shell is involved, so spaces and accents in paths need no quoting. */
    ProcessBuilder command(Path program, String... arguments) {
        var builder = new ProcessBuilder(Lists.asList(program.toString(), arguments).toArray(String[]::new));
        Map<String, String> environment = builder.environment();
        // Only the differences are applied, so that values which Java cannot decode are passed on untouched.
        environment.keySet().removeIf(name -> !variables.containsKey(name));
        environment.putAll(Maps.filterEntries(variables, set -> !set.getValue().equals(environment.get(set.getKey()))));
        FOREIGN.forEach(environment::remove);
        return builder;
    }

    /** The systems for which every library of the engine has a wheel, by uv's names for them. */
    enum Platform {
        WINDOWS_X86_64, MACOS_AARCH64, LINUX_X86_64, LINUX_AARCH64;

        /** Returns uv's name for a Python. The processor is part of it, so a 32-bit or emulated one is passed over. */
        String python(String version) {
            return "cpython-" + version + "-" + name().toLowerCase(Locale.ROOT).replaceFirst("_", "-");
        }
    }
}
