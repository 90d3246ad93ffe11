package qupath.ext.sectio.client;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Hears a call's progress, and can cancel it. Both methods run on the thread that made the call.
 * Interrupting that thread also cancels, and leaves it interrupted.
 */
@FunctionalInterface
public interface Monitor {

    Monitor SILENT = progress -> { };

    /** Returns a monitor that can cancel, which a plain lambda cannot. */
    static Monitor of(Consumer<Progress> listener, BooleanSupplier cancelled) {
        return new Monitor() {
            @Override
            public void report(Progress progress) {
                listener.accept(progress);
            }

            @Override
            public boolean isCancelled() {
                return cancelled.getAsBoolean();
            }
        };
    }

    /** Takes the latest progress. */
    void report(Progress progress);

    /** Is asked several times a second. Once it is true, the call fails as {@link SectioException.Cancelled}. */
    default boolean isCancelled() {
        return false;
    }

    /** Throws if the call was cancelled or its thread interrupted. */
    default void checkCancelled() {
        if (isCancelled() || Thread.currentThread().isInterrupted()) {
            throw new SectioException.Cancelled();
        }
    }

    /** Returns once the condition holds, unless the call is cancelled first. */
    default void waitUntil(BooleanSupplier condition) {
        while (!condition.getAsBoolean()) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(25));
            checkCancelled();
        }
    }
}
