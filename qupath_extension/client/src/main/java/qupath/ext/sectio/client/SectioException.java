package qupath.ext.sectio.client;

/** A failure whose message is for the user: it names the cause and says what to do. It never holds a token. */
public class SectioException extends RuntimeException {
    public SectioException(String message) {
        super(message);
    }

    public SectioException(String message, Throwable cause) {
        super(message, cause);
    }

    /** The caller cancelled, or interrupted the thread. */
    public static final class Cancelled extends SectioException {
        public Cancelled() {
            super("Cancelled.");
        }
    }
}
