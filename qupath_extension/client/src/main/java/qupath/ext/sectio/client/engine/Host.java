package qupath.ext.sectio.client.engine;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;

/** This computer, as far as setting up and starting the engine depend on it. */
record Host(String osName, String osArch, Map<String, String> variables) {

    static final double OLDEST_CAPABILITY = 7.5;
    static final int OLDEST_DRIVER = 580;

    private static final Pattern CARD = Pattern.compile("(\\d+\\.\\d+), *(\\d+)");
    private static final Duration ANSWER_LIMIT = Duration.ofSeconds(15);
    /** Settings meant for the user's other Pythons, which would break, redirect or slow down ours. */
    private static final List<String> FOREIGN =
            List.of("PYTHONHOME", "PYTHONPATH", "PYTHONSAFEPATH", "PYTHONDONTWRITEBYTECODE", "UV_PYTHON");

    static Host current() {
        return new Host(System.getProperty("os.name"), System.getProperty("os.arch"), System.getenv());
    }

    /** Returns the platform, or fails where PyTorch has no build. */
    Platform platform() {
        // An Intel QuPath runs emulated on Apple silicon, where the engine can still be native.
        boolean arm = osArch.equals("aarch64") || osName.startsWith("Mac") && find("sysctl", List.of())
                .flatMap(sysctl -> ask(sysctl, "-n", "hw.optional.arm64")).equals(Optional.of("1"));
        boolean intel = osArch.equals("amd64") || osArch.equals("x86_64");
        if (isWindows() && (intel || arm)) {
            return Platform.WINDOWS;
        } else if (osName.startsWith("Mac") && arm) {
            return Platform.MACOS;
        } else if (osName.startsWith("Linux") && (intel || arm)) {
            return arm ? Platform.LINUX_ARM : Platform.LINUX;
        }
        throw new SectioException(Kind.ENGINE_FAILED, "Sectio's engine cannot run on " + osName + " with an " + osArch
                + " processor, for which PyTorch has no current build. Use a shared Sectio server instead.");
    }

    boolean isWindows() {
        return osName.startsWith("Windows");
    }

    /** Returns whether there is an NVIDIA card, and a driver, that the pinned PyTorch can use. */
    boolean hasUsableGpu() {
        return find("nvidia-smi", List.of())
                .flatMap(program -> ask(program, "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"))
                .stream().flatMap(cards -> CARD.matcher(cards).results())
                .anyMatch(card -> Double.parseDouble(card.group(1)) >= OLDEST_CAPABILITY
                        && Integer.parseInt(card.group(2)) >= OLDEST_DRIVER);
    }

    /** Returns a variable's value. Windows spells PATH as "Path". */
    Optional<String> variable(String name) {
        return variables.entrySet().stream().filter(entry -> entry.getKey().equalsIgnoreCase(name))
                .map(entry -> entry.getValue().strip()).filter(value -> !value.isEmpty()).findFirst();
    }

    /** Looks for a program on the PATH, and then in the given folders. */
    Optional<Path> find(String program, List<String> otherFolders) {
        String name = isWindows() ? program + ".exe" : program;
        Stream<String> path = variable("PATH").stream().flatMap(value -> Stream.of(value.split(File.pathSeparator)));
        return Stream.concat(path, otherFolders.stream()).map(folder -> new File(folder, name))
                .filter(file -> file.isAbsolute() && file.isFile() && file.canExecute()).map(File::toPath).findFirst();
    }

    /** Returns the short answer of a program, or nothing if it fails or hangs. */
    Optional<String> ask(Path program, String... arguments) {
        try {
            Process process = command(program, List.of(arguments))
                    .redirectError(ProcessBuilder.Redirect.DISCARD).start();
            try {
                process.onExit().completeOnTimeout(process, ANSWER_LIMIT.toSeconds(), TimeUnit.SECONDS).join();
                if (process.isAlive() || process.exitValue() != 0) {
                    return Optional.empty();
                }
                return Optional.of(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip());
            } finally {
                process.destroyForcibly();
            }
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    /** Prepares a command. No shell is involved, so spaces and accents in paths need no quoting. */
    ProcessBuilder command(Path program, List<String> arguments) {
        var builder = new ProcessBuilder(Stream.concat(Stream.of(program.toString()), arguments.stream()).toList());
        Map<String, String> environment = builder.environment();
        // Only the differences are applied, so that values which Java cannot decode are passed on untouched.
        environment.keySet().removeIf(name -> !variables.containsKey(name));
        variables.forEach((name, value) -> {
            if (!value.equals(environment.get(name))) {
                environment.put(name, value);
            }
        });
        FOREIGN.forEach(environment::remove);
        environment.remove("SECTIO_TOKEN");
        return builder;
    }

    /** The systems for which every library of the engine has a wheel. */
    enum Platform {
        WINDOWS("windows-x86_64"),
        MACOS("macos-aarch64"),
        LINUX("linux-x86_64"),
        LINUX_ARM("linux-aarch64");

        private final String uvName;

        Platform(String uvName) {
            this.uvName = uvName;
        }

        /** Returns uv's name for a Python. The processor is part of it, so a 32-bit or emulated one is passed over. */
        String python(String version) {
            return "cpython-" + version + "-" + uvName;
        }

        boolean isLinux() {
            return this == LINUX || this == LINUX_ARM;
        }
    }
}
