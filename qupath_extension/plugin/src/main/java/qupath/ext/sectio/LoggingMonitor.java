package qupath.ext.sectio;

import java.util.concurrent.atomic.AtomicReference;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;

/** Logs each stage once, so that a script's user sees what it is waiting for. */
final class LoggingMonitor implements Monitor {
    private static final Logger LOGGER = LoggerFactory.getLogger(Sectio.class);

    private final AtomicReference<String> stage = new AtomicReference<>();

    @Override
    public void report(Progress progress) {
        if (!progress.stage().equals(stage.getAndSet(progress.stage()))) {
            LOGGER.info("Sectio: {}", progress.stage());
        }
    }
}
