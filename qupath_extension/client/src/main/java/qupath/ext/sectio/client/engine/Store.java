package qupath.ext.sectio.client.engine;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Monitor;

/**
 * The folder of installed parts, which several QuPaths may share. A part is built in a folder of its own, counts only
 * once it is marked whole, and never changes after that. So an interrupted set-up leaves nothing that looks usable,
 * and an update never disturbs a running engine.
 */
record Store(Path root, EngineLog log) {

    private static final String WHOLE = "whole";
    private static final String LEASE = "lease-";
    private static final Pattern PART = Pattern.compile("(libraries|code|scratch)-.*");

    /** Waits for the sole right to add and remove parts. */
    HeldFile lock(Monitor monitor) throws IOException {
        Path file = Files.createDirectories(root).resolve("lock");
        var held = new AtomicReference<HeldFile>();
        Waiting.until(() -> {
            HeldFile.tryHold(file).ifPresent(held::set);
            return held.get() != null;
        }, "Waiting for another set-up of the engine", monitor);
        return held.get();
    }

    /** Returns the whole parts whose names start like this. */
    List<Path> whole(String prefix) throws IOException {
        return named(prefix).stream().filter(part -> Files.exists(part.resolve(WHOLE))).toList();
    }

    /** Makes a folder with a new name, since the installer of a killed QuPath may still be writing to an old one. */
    Path begin(String prefix) throws IOException {
        return Files.createDirectory(root.resolve(prefix + "-" + UUID.randomUUID().toString().substring(0, 6)));
    }

    void markWhole(Path part) throws IOException {
        Files.createFile(part.resolve(WHOLE));
    }

    void unmark(Path part) throws IOException {
        Files.deleteIfExists(part.resolve(WHOLE));
    }

    /** Keeps every part from deletion, for as long as it is held. Needs the lock. */
    HeldFile lease() {
        return HeldFile.tryHold(root.resolve(LEASE + UUID.randomUUID())).orElseThrow();
    }

    /** Deletes all other parts, unless an engine is running. Needs the lock. */
    void keepOnly(List<Path> wanted) throws IOException {
        for (Path lease : named(LEASE)) {
            Optional<HeldFile> abandoned = HeldFile.tryHold(lease);
            if (abandoned.isEmpty()) {
                return;
            }
            abandoned.get().close();
            Files.delete(lease);
        }
        named("").stream().filter(part -> PART.matcher(part.getFileName().toString()).matches())
                .filter(part -> !wanted.contains(part)).forEach(this::delete);
    }

    /** Deletes a part as far as it can. What Windows still has open goes the next time. */
    void delete(Path part) {
        try {
            unmark(part);
            MoreFiles.deleteRecursively(part, RecursiveDeleteOption.ALLOW_INSECURE);
        } catch (IOException e) {
            log.write("Could not delete " + part + " yet: " + e);
        }
    }

    private List<Path> named(String prefix) throws IOException {
        if (!Files.isDirectory(root)) {
            return List.of();
        }
        try (Stream<Path> entries = Files.list(root)) {
            return entries.filter(entry -> entry.getFileName().toString().startsWith(prefix)).sorted().toList();
        }
    }

    /**
     * A file that this process holds against all others. The system lets go of it when the process dies,
     * so a killed QuPath leaves no lock behind.
     */
    record HeldFile(Path file, FileChannel channel) implements AutoCloseable {

        /** On POSIX, closing any channel to a file drops the process's lock on it, so ours are never opened twice. */
        private static final Set<Path> HELD_HERE = ConcurrentHashMap.newKeySet();

        /** Takes the file, creating it if need be, or returns nothing if another thread or process has it. */
        static Optional<HeldFile> tryHold(Path path) {
            try {
                Path file = path.getParent().toRealPath().resolve(path.getFileName());
                if (!HELD_HERE.add(file)) {
                    return Optional.empty();
                }
                FileChannel channel = null;
                boolean held = false;
                try {
                    channel = FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
                    held = channel.tryLock() != null;
                    return held ? Optional.of(new HeldFile(file, channel)) : Optional.empty();
                } finally {
                    if (!held) {
                        release(file, channel);
                    }
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public synchronized void close() {
            if (channel.isOpen()) {
                release(file, channel);
            }
        }

        private static void release(Path file, FileChannel channel) {
            try {
                if (channel != null) {
                    channel.close();
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            } finally {
                HELD_HERE.remove(file);
            }
        }
    }
}
