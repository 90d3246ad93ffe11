package qupath.ext.sectio.client.engine;

import java.io.ByteArrayInputStream;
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
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;

/** The uv program, which finds or fetches Python and installs the libraries. */
record Uv(Path program, Map<String, String> variables, Host host, EngineLog log) {

    static final String NETWORK_ADVICE = "Check the internet connection and try again. "
            + "Where downloads are blocked, use a folder of wheels, an existing environment or a shared server.";

    private static final Pattern VERSION = Pattern.compile("uv (\\d+)\\.(\\d+)");
    /** Older ones ignore UV_SYSTEM_CERTS, and so a hospital's certificate. */
    private static final int OLDEST_MINOR_VERSION = 11;

    /** Returns the user's own uv, if it is new enough. A program started from the desktop has a short PATH. */
    static Optional<Path> installed(Host host) {
        List<String> usualFolders = host.variable("USERPROFILE").or(() -> host.variable("HOME")).stream()
                .flatMap(home -> Stream.of(home + "/.local/bin", home + "/.cargo/bin", "/opt/homebrew/bin")).toList();
        return host.find("uv", usualFolders)
                .filter(program -> host.ask(program, "--version").filter(Uv::isNewEnough).isPresent());
    }

    /** Takes uv out of its wheel. This one leaves nothing behind but Python, in the given folder. */
    static Uv unpack(byte[] wheel, Path scratch, Path pythons, Host host, EngineLog log) throws IOException {
        try (var zip = new ZipInputStream(new ByteArrayInputStream(wheel))) {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                if (entry.getName().matches(".*/scripts/uv(\\.exe)?")) {
                    Path program = scratch.resolve(entry.getName().endsWith(".exe") ? "uv.exe" : "uv");
                    Files.copy(zip, program);
                    program.toFile().setExecutable(true);
                    return new Uv(program, Map.of("UV_CACHE_DIR", scratch.resolve("cache").toString(),
                            "UV_PYTHON_INSTALL_DIR", pythons.toString()), host, log);
                }
            }
        }
        throw new IOException("The wheel holds no uv");
    }

    /** Runs uv in a folder, and returns its output if it failed. */
    Optional<String> run(Path folder, List<String> arguments, Map<String, String> network,
            Consumer<String> listener, Monitor monitor) throws IOException {
        ProcessBuilder builder = host.command(program, arguments).directory(folder.toFile());
        builder.environment().putAll(variables);
        builder.environment().put("NO_COLOR", "1");
        network.forEach(builder.environment()::putIfAbsent);
        var child = new Child(builder, log::write);
        return child.finish(listener, monitor) ? Optional.empty() : Optional.of(String.join("\n", child.output()));
    }

    private static boolean isNewEnough(String versionLine) {
        Matcher version = VERSION.matcher(versionLine);
        return version.lookingAt()
                && (!version.group(1).equals("0") || Integer.parseInt(version.group(2)) >= OLDEST_MINOR_VERSION);
    }

    /** Reads progress from uv's output, which announces each large file and then its arrival. */
    static final class DownloadProgress implements Consumer<String> {

        static final String INSTALLING = "Installing the libraries";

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
                    .map(largest -> new Progress("Downloading " + largest.getKey(), 1 - left / totalMebibytes, 0))
                    .orElse(Progress.of(INSTALLING)));
        }
    }
}
