package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/** One file for the output of the set-up and of the server. Several QuPaths may append to it. */
record EngineLog(Path file) {

    private static final long MAX_BYTES = 1 << 20;

    /** Appends a line if it can. A log that cannot be written is no reason to stop a slide. */
    void write(String line) {
        try {
            if (file.toFile().length() > MAX_BYTES) {
                Files.move(file, file.resolveSibling(file.getFileName() + ".old"), StandardCopyOption.REPLACE_EXISTING);
            }
            Files.writeString(file, Instant.now().truncatedTo(ChronoUnit.SECONDS) + " " + line + System.lineSeparator(),
                    StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException e) {
            System.getLogger(EngineLog.class.getName()).log(System.Logger.Level.DEBUG, "Cannot write " + file, e);
        }
    }

    /** Returns the sentence that ends an error message. */
    String pointer() {
        return "Details are in " + file + ".";
    }
}
