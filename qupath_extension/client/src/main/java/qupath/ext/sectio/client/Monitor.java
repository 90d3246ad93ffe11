package qupath.ext.sectio.client;

/**
 * Hears a call's progress, and can cancel it. Both methods run on the thread that made the call.
 * Interrupting that thread also cancels, and leaves it interrupted.
 */
@FunctionalInterface
public interface Monitor {

    Monitor SILENT = progress -> { };

    /** Takes the latest progress. */
    void report(Progress progress);

    /** Is asked several times a second. Once it is true, the call fails as {@link SectioException.Kind#CANCELLED}. */
    default boolean isCancelled() {
        return false;
    }

    /** Throws if the call was cancelled or its thread interrupted. */
    default void checkCancelled() {
        if (isCancelled() || Thread.currentThread().isInterrupted()) {
            throw SectioException.cancelled();
        }
    }
}
