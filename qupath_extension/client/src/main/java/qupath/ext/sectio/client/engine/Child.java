package qupath.ext.sectio.client.engine;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import qupath.ext.sectio.client.Monitor;

/** A program that we started. A thread copies its output to the log, so it never stalls on a full pipe. */
final class Child {

    private static final int LINES_KEPT = 200;

    private final Process process;
    private final Thread copier;
    private final BlockingQueue<String> unread = new LinkedBlockingQueue<>(LINES_KEPT);
    private final List<String> output = new ArrayList<>();

    Child(ProcessBuilder builder, Consumer<String> log) throws IOException {
        log.accept("> " + String.join(" ", builder.command()));
        process = builder.redirectErrorStream(true).start();
        copier = Thread.ofPlatform().name("sectio-log").daemon().start(() -> copy(log));
    }

    /** Runs to the end, and returns whether it succeeded. A cancel kills it. */
    boolean finish(Consumer<String> listener, Monitor monitor) {
        try {
            Waiting.until(() -> !follow(listener), monitor);
            return process.exitValue() == 0;
        } finally {
            kill();
        }
    }

    /** Hands on the lines that came since the last call, and returns whether more may come. */
    boolean follow(Consumer<String> listener) {
        boolean more = process.isAlive() || copier.isAlive();
        for (String line = unread.poll(); line != null; line = unread.poll()) {
            output.add(line);
            listener.accept(line);
        }
        return more;
    }

    /** Returns the lines followed so far. */
    List<String> output() {
        return output;
    }

    ProcessHandle handle() {
        return process.toHandle();
    }

    /** Kills its children too: on Windows, an environment's python.exe only launches the real one. */
    void kill() {
        if (process.isAlive()) {
            List<ProcessHandle> descendants = process.descendants().toList();
            process.destroyForcibly();
            descendants.forEach(ProcessHandle::destroyForcibly);
            process.onExit().completeOnTimeout(process, 5, TimeUnit.SECONDS).join();
        }
    }

    private void copy(Consumer<String> log) {
        try (BufferedReader lines = process.inputReader(StandardCharsets.UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                log.accept(line);
                while (!unread.offer(line)) {
                    unread.poll();
                }
            }
        } catch (IOException e) {
            log.accept("The program's output ended: " + e.getMessage());
        }
    }
}
