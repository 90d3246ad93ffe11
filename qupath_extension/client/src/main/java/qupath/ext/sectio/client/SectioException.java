package qupath.ext.sectio.client;

/** A failure whose message is for the user: it names the cause and says what to do. It never holds a token. */
public final class SectioException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    /** What went wrong, for callers that react to it. */
    public enum Kind {
        /** The caller cancelled. */
        CANCELLED,
        /** The image, the options or a setting cannot be used. */
        INVALID_INPUT,
        /** The image's pixels could not be read. */
        UNREADABLE_IMAGE,
        /** The server has no model of that name. */
        UNKNOWN_MODEL,
        /** Nothing answers at the address. */
        UNREACHABLE,
        /** No encrypted connection to a trusted server could be made. */
        TLS,
        /** The token is missing or wrong. */
        WRONG_TOKEN,
        /** The server and this extension speak different protocols. */
        VERSION_MISMATCH,
        /** The server stopped or the network failed during the call. */
        CONNECTION_LOST,
        /** The server's queue is full, or its memory or disk space ran out. */
        EXHAUSTED,
        /** This server does not train. */
        NOT_ALLOWED,
        /** The engine needs a download, to which the user has not agreed yet. */
        SETUP_NEEDED,
        /** The engine could not be installed or started. */
        ENGINE_FAILED,
        /** Any other fault of the server's. */
        SERVER_FAILED
    }

    private final Kind kind;

    public SectioException(Kind kind, String message) {
        this(kind, message, null);
    }

    public SectioException(Kind kind, String message, Throwable cause) {
        super(message, cause);
        this.kind = kind;
    }

    /** Returns the failure of a call that was cancelled. */
    public static SectioException cancelled() {
        return new SectioException(Kind.CANCELLED, "Cancelled.");
    }

    public Kind kind() {
        return kind;
    }
}
