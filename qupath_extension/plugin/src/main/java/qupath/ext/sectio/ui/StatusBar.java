package qupath.ext.sectio.ui;

import javafx.beans.binding.Bindings;
import javafx.geometry.Pos;
import javafx.scene.Node;
import javafx.scene.control.Label;
import javafx.scene.control.ProgressBar;
import javafx.scene.layout.HBox;
import javafx.scene.layout.VBox;

/** A running job's progress with Cancel, and afterwards its message. */
final class StatusBar {
    private static final String BOX = "-fx-padding: 8; -fx-background-radius: 4; -fx-background-color: ";

    private StatusBar() {
    }

    static Node of(Jobs jobs) {
        var bar = new ProgressBar();
        bar.progressProperty().bind(jobs.fraction);
        HBox row = Controls.row(bar);
        row.getChildren().add(Controls.button("job.cancel", jobs::cancel));
        row.setAlignment(Pos.CENTER);
        Label stage = Controls.paragraph("");
        stage.textProperty().bind(jobs.stage);

        Label message = Controls.paragraph("");
        message.setMaxWidth(Double.MAX_VALUE);
        message.textProperty().bind(jobs.message);
        // Translucent, to suit the dark theme as well.
        message.styleProperty().bind(Bindings.when(jobs.failed)
                .then(BOX + "rgba(220, 50, 50, 0.2);").otherwise(BOX + "rgba(70, 140, 220, 0.16);"));
        var status = new VBox(Controls.GAP, Controls.shownIf(new VBox(2, row, stage), jobs.running), message);
        return Controls.shownIf(status, jobs.running.or(jobs.message.isNotEmpty()));
    }
}
