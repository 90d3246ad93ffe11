package qupath.ext.sectio.ui;

import java.util.function.Consumer;
import java.util.function.Function;
import javafx.application.Platform;
import javafx.beans.binding.Bindings;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.DoubleProperty;
import javafx.beans.property.SimpleBooleanProperty;
import javafx.beans.property.SimpleDoubleProperty;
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
import qupath.ext.sectio.client.SectioException.Kind;

/** Runs one job at a time off the application thread, and shows how it goes. */
final class Jobs {
    private static final Logger LOGGER = LoggerFactory.getLogger(Jobs.class);
    private static final String BOX = "-fx-padding: 4 6; -fx-background-radius: 4; -fx-background-color: ";

    final BooleanProperty running = new SimpleBooleanProperty();
    final DoubleProperty fraction = new SimpleDoubleProperty();
    final StringProperty stage = new SimpleStringProperty("");
    final StringProperty message = new SimpleStringProperty("");
    final BooleanProperty failed = new SimpleBooleanProperty();

    private volatile boolean cancelled;

    /** Starts the work, and hands its result over on the application thread. A failure becomes the message. */
    <T> void start(Function<Monitor, T> work, Consumer<T> done) {
        if (running.get()) {
            return;
        }
        cancelled = false;
        say("");
        show(Progress.of(Strings.get("job.starting")));
        running.set(true);
        Thread.ofPlatform().daemon().name("sectio-job").start(() -> {
            Runnable outcome = attempt(work, done);
            Platform.runLater(() -> {
                running.set(false);
                outcome.run();
            });
        });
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
        stage.set(Strings.get("job.cancelling"));
    }

    void say(String text) {
        failed.set(false);
        message.set(text);
    }

    void warn(String text) {
        failed.set(true);
        message.set(text);
    }

    /** Returns a running job's progress with Cancel, and afterwards its message. */
    Node statusBar() {
        var bar = new ProgressBar();
        bar.progressProperty().bind(this.fraction);
        HBox row = Controls.row(bar);
        row.getChildren().add(Controls.button("job.cancel", this::cancel));
        Label stage = Controls.paragraph("");
        stage.textProperty().bind(this.stage);

        Label message = Controls.paragraph("");
        message.setMaxWidth(Double.MAX_VALUE);
        message.textProperty().bind(this.message);
        // Translucent, to suit the dark theme as well.
        message.styleProperty().bind(Bindings.when(this.failed)
                .then(BOX + "rgba(220, 50, 50, 0.2);").otherwise(BOX + "rgba(70, 140, 220, 0.16);"));
        var status = new VBox(Controls.GAP, Controls.shownIf(new VBox(2, row, stage), this.running), message);
        return Controls.shownIf(status, this.running.or(this.message.isNotEmpty()));
    }

    private <T> Runnable attempt(Function<Monitor, T> work, Consumer<T> done) {
        try {
            T result = work.apply(new Monitor() {
                @Override
                public void report(Progress progress) {
                    Platform.runLater(() -> show(progress));
                }

                @Override
                public boolean isCancelled() {
                    return cancelled;
                }
            });
            return () -> done.accept(result);
        } catch (RuntimeException | Error e) {
            return () -> fail(e);
        }
    }

    private void show(Progress progress) {
        if (!cancelled) {
            stage.set(progress.queuePlace() > 0
                    ? Strings.format("job.queued", progress.queuePlace()) : progress.stage());
            fraction.set(Double.isNaN(progress.fraction()) ? ProgressBar.INDETERMINATE_PROGRESS : progress.fraction());
        }
    }

    private void fail(Throwable error) {
        if (!(error instanceof SectioException known)) {
            LOGGER.error("Sectio failed", error);
            warn(Strings.format("job.unexpected", error));
        } else if (known.kind() == Kind.CANCELLED) {
            say(Strings.get("job.cancelled"));
        } else {
            LOGGER.warn("Sectio: {}", known.getMessage());
            warn(known.getMessage());
        }
    }
}
