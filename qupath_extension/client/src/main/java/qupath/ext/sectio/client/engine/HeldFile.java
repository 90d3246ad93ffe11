package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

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
