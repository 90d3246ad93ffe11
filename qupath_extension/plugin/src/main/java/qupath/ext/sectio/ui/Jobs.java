package qupath.ext.sectio.ui;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Function;
import javafx.application.Platform;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.ObjectProperty;
import javafx.beans.property.SimpleBooleanProperty;
import javafx.beans.property.SimpleObjectProperty;
import javafx.beans.property.SimpleStringProperty;
import javafx.beans.property.StringProperty;
import javafx.scene.Node;
import javafx.scene.control.Label;
import javafx.scene.control.ProgressBar;
import javafx.scene.layout.HBox;
import javafx.scene.layout.VBox;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;

/** Runs one job at a time off the application thread, and shows how it goes. */
final class Jobs {
    static final Logger LOGGER = LoggerFactory.getLogger(Jobs.class);
    static final Executor THREADS = work -> Thread.ofPlatform().daemon().name("sectio-job").start(work);
    private static final String BOX = "-fx-padding: 4 6; -fx-background-radius: 4; -fx-background-color: ";

    final BooleanProperty running = new SimpleBooleanProperty();
    final ObjectProperty<Progress> progress = new SimpleObjectProperty<>(Progress.of(""));
    private final StringProperty message = new SimpleStringProperty("");
    private final BooleanProperty failed = new SimpleBooleanProperty();

    private volatile boolean cancelled;

    /** Starts the work, and hands its result over on the application thread. A failure becomes the message. */
    <T> void start(Function<Monitor, T> work, Consumer<T> done) {
        if (running.get()) {
            return;
        }
        cancelled = false;
        say("");
        progress.set(Progress.of(Strings.get("job.starting")));
        running.set(true);
        Monitor monitor = Monitor.of(
                now -> Platform.runLater(() -> progress.set(cancelled ? progress.get() : now)), () -> cancelled);
        CompletableFuture.supplyAsync(() -> work.apply(monitor), THREADS).whenComplete((result, error) ->
                Platform.runLater(() -> {
                    running.set(false);
                    if (error == null) {
                        done.accept(result);
                    } else {
                        fail(error.getCause());
                    }
                }));
    }

    /** Does something quick here and now. */
    void now(Runnable action) {
        try {
            say("");
            action.run();
        } catch (SectioException e) {
            fail(e);
        }
    }

    void cancel() {
        cancelled = true;
        progress.set(Progress.of(Strings.get("job.cancelling")));
    }

    void say(String text) {
        failed.set(false);
        message.set(text);
    }

    /** Returns a running job's progress with Cancel, and afterwards its message. */
    Node statusBar() {
        var bar = new ProgressBar();
        bar.progressProperty().bind(
                progress.map(now -> now.fraction() >= 0 ? now.fraction() : ProgressBar.INDETERMINATE_PROGRESS));
        HBox row = Controls.row(bar);
        row.getChildren().add(Controls.button("job.cancel", this::cancel));
        Label label = Controls.paragraph(message);
        label.setMaxWidth(Double.MAX_VALUE);
        // Translucent, to suit the dark theme as well.
        label.styleProperty().bind(failed.map(is -> BOX + (is ? "rgba(220, 50, 50, .2)" : "rgba(70, 140, 220, .16)")));
        var job = Controls.shownIf(new VBox(2, row, Controls.paragraph(progress.map(Progress::stage))), running);
        return Controls.shownIf(new VBox(Controls.GAP, job, label), running.or(message.isNotEmpty()));
    }

    private void fail(Throwable error) {
        say(error instanceof SectioException ? error.getMessage() : Strings.get("job.unexpected", error));
        failed.set(!(error instanceof SectioException.Cancelled));
        if (failed.get()) {
            LOGGER.error("Sectio: {}", message.get(), error instanceof SectioException ? null : error);
        }
    }
}
