package qupath.ext.sectio.client.engine;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;

/** Waiting that the user can cancel. */
final class Waiting {

    static final String STARTING = "Starting the engine";

    private static final Duration PAUSE = Duration.ofMillis(25);

    private Waiting() {
    }

    /** Returns once the condition holds, and reports the stage if that is not at once. */
    static void until(BooleanSupplier condition, String stage, Monitor monitor) {
        monitor.checkCancelled();
        if (!condition.getAsBoolean()) {
            monitor.report(Progress.of(stage));
            until(condition, monitor);
        }
    }

    static void until(BooleanSupplier condition, Monitor monitor) {
        while (!condition.getAsBoolean()) {
            LockSupport.parkNanos(PAUSE.toNanos());
            monitor.checkCancelled();
        }
    }
}
