package qupath.ext.sectio.client.engine;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;

/**
 * The folder of installed parts, which several QuPaths may share, held by this thread alone until it is closed.
 * A part is built in a folder of its own, counts only once it is marked whole, and never changes after that.
 * So an interrupted set-up leaves nothing that looks usable, and an update never disturbs a running engine.
 *
 * <p>One file holds all locks, which the system lets go of when a QuPath dies: its first byte is the right to add and
 * remove parts, and each running engine has a later one.
 */
final class Store implements AutoCloseable {
    private static final String WHOLE = "whole";
    /** On POSIX, closing any channel to a file drops the process's locks on it, so each is opened once and for all. */
    private static final Map<Path, FileChannel> LOCK_FILES = new HashMap<>();

    private final Path root;
    private final EngineLog log;
    private final FileChannel locks;
    private FileLock held;

    Store(EngineSettings settings, Monitor monitor) throws IOException {
        root = Files.createDirectories(settings.home().resolve("engine"));
        log = settings.log();
        locks = lockFile(settings.home().toRealPath().resolve("engine.lock"));
        monitor.waitUntil(() -> {
            held = tryLock(0, 1);
            if (held == null) {
                monitor.report(Progress.of("Waiting for another set-up of the engine"));
            }
            return held != null;
        });
    }

    /** Returns the whole parts whose names start like this. */
    List<Path> whole(String prefix) throws IOException {
        return parts(prefix).stream().filter(part -> Files.exists(part.resolve(WHOLE))).toList();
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

    /** Keeps every part from deletion, until what it returns is run. */
    Runnable lease() throws IOException {
        FileLock lease = locks.tryLock(ThreadLocalRandom.current().nextInt(1, Integer.MAX_VALUE), 1, false);
        return () -> release(lease);
    }

    /** Deletes all other parts, unless an engine is running. */
    void keepOnly(List<Path> wanted) throws IOException {
        try (FileLock unleased = tryLock(1, Integer.MAX_VALUE - 1)) {
            if (unleased != null) {
                parts("").stream().filter(part -> !wanted.contains(part)).forEach(this::delete);
            }
        }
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

    @Override
    public void close() {
        release(held);
    }

    private List<Path> parts(String prefix) throws IOException {
        try (Stream<Path> entries = Files.list(root)) {
            return entries.filter(entry -> entry.getFileName().toString()
                    .matches("(?=libraries-|code-|scratch-)" + prefix + ".*")).sorted().toList();
        }
    }

    /** Returns null if another process or thread has any of these bytes. */
    private FileLock tryLock(long first, long count) {
        try {
            return locks.tryLock(first, count, false);
        } catch (OverlappingFileLockException e) {
            return null;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void release(FileLock lock) {
        try {
            lock.release();
        } catch (IOException e) {
            log.write("Could not release a lock: " + e);
        }
    }

    private static synchronized FileChannel lockFile(Path file) throws IOException {
        if (!LOCK_FILES.containsKey(file)) {
            LOCK_FILES.put(file, FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE));
        }
        return LOCK_FILES.get(file);
    }
}
