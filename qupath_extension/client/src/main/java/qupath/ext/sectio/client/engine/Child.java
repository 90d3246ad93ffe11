package qupath.ext.sectio.client.engine;

import com.google.common.collect.EvictingQueue;
import com.google.common.collect.Queues;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Monitor;

/** A program that we started. A thread copies its output to the log, so it never stalls on a full pipe. */
final class Child {
    final Process process;
    private final Thread copier;
    private final Queue<String> unread = Queues.synchronizedQueue(EvictingQueue.create(200));
    private final List<String> output = new ArrayList<>();

    /** Starts it. Its token, should it repeat that, is blanked out. */
    Child(ProcessBuilder builder, EngineLog log) throws IOException {
        log.write("> " + String.join(" ", builder.command()));
        String token = builder.environment().getOrDefault("SECTIO_TOKEN", "<token>");
        process = builder.redirectErrorStream(true).start();
        copier = Thread.ofPlatform().name("sectio-log").daemon().start(() -> process.inputReader(StandardCharsets.UTF_8)
                .lines().map(line -> line.replace(token, "<token>")).forEach(line -> {
                    log.write(line);
                    unread.add(line);
                }));
    }

    /** Hands on each line, and returns the first that is accepted, or nothing once it has ended. A cancel kills it. */
    Optional<String> follow(Predicate<String> accepts, Monitor monitor) {
        try {
            while (true) {
                monitor.waitUntil(() -> !unread.isEmpty() || !process.isAlive() && !copier.isAlive());
                String line = unread.poll();
                if (line == null || accepts.test(line)) {
                    return Optional.ofNullable(line);
                }
                output.add(line);
            }
        } catch (RuntimeException e) {
            kill();
            throw e;
        }
    }

    /** Runs to the end, and returns whether it succeeded. */
    boolean finish(Consumer<String> listener, Monitor monitor) {
        follow(line -> {
            listener.accept(line);
            return false;
        }, monitor);
        return process.exitValue() == 0;
    }

    /** Returns the lines followed so far. */
    String output() {
        return String.join("\n", output);
    }

    String lastWords() {
        return output().strip().lines().reduce("it gave no reason", (earlier, later) -> later.strip());
    }

    /** Kills its children too: on Windows, an environment's python.exe only launches the real one. */
    void kill() {
        if (process.isAlive()) {
            Stream.concat(Stream.of(process.toHandle()), process.descendants()).forEach(ProcessHandle::destroyForcibly);
            process.onExit().completeOnTimeout(process, 5, TimeUnit.SECONDS).join();
        }
    }
}
