package qupath.ext.sectio.client.engine;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;

/** Reads progress from uv's output, which announces each large file and then its arrival. */
final class DownloadProgress implements Consumer<String> {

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
