package qupath.ext.sectio.client.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import qupath.ext.sectio.client.Monitor;

/** Waiting in tests, which the timeout of the whole test limits. */
public final class Await {

    private Await() {
    }

    public static void until(BooleanSupplier condition) {
        while (!condition.getAsBoolean()) {
            assertThat(Thread.currentThread().isInterrupted()).as("timed out").isFalse();
            LockSupport.parkNanos(Duration.ofMillis(10).toNanos());
        }
    }

    public static Monitor cancelledWhen(BooleanSupplier condition) {
        return Monitor.of(Monitor.SILENT::report, condition);
    }

    public static <T> CompletableFuture<T> inBackground(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> Thread.ofPlatform().daemon().start(task));
    }
}
