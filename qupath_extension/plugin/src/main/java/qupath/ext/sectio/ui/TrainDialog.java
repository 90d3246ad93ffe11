package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import javafx.application.Platform;
import javafx.collections.FXCollections;
import javafx.scene.control.Button;
import javafx.scene.control.ButtonBar;
import javafx.scene.control.ButtonType;
import javafx.scene.control.ComboBox;
import javafx.scene.control.Dialog;
import javafx.scene.control.Spinner;
import javafx.scene.control.TextArea;
import javafx.scene.control.TextField;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.fx.dialogs.Dialogs;
import qupath.lib.projects.Project;

/** Asks what to train, and afterwards shows whether it helped. */
final class TrainDialog {
    record Request(Task task, String name, double minutes) {
        TrainResult run(Sectio sectio, Project<BufferedImage> project) {
            return task == Task.TISSUE
                    ? sectio.trainTissue(project, name, minutes) : sectio.trainTumor(project, name, minutes);
        }
    }

    private TrainDialog() {
    }

    static Optional<Request> choose(Project<BufferedImage> project) {
        Function<Task, Long> reviewed = task ->
                project.getImageList().stream().filter(entry -> ProjectMetadata.isReviewed(entry, task)).count();
        ComboBox<Task> task = Controls.choice(FXCollections.observableArrayList(Task.values()),
                each -> Strings.format("train.task." + each.name().toLowerCase(Locale.ROOT), reviewed.apply(each)));
        task.setValue(reviewed.apply(Task.TUMOR) > reviewed.apply(Task.TISSUE) ? Task.TUMOR : Task.TISSUE);
        var name = new TextField();
        name.setPromptText(Strings.get("train.name.example"));
        Spinner<Double> minutes = Controls.number(0.5, 1440, 10, 5);
        GridPane form = Controls.form();
        Controls.addField(form, "train.task", task);
        Controls.addField(form, "train.name", name);
        Controls.addField(form, "train.minutes", minutes);
        var content = new VBox(2 * Controls.GAP, Controls.paragraph(Strings.get("train.note")), form);
        content.setPrefWidth(480);

        var start = new ButtonType(Strings.get("train.start"), ButtonBar.ButtonData.OK_DONE);
        Dialog<ButtonType> dialog = Dialogs.builder().title(Strings.get("train.title")).content(content)
                .buttons(start, ButtonType.CANCEL).build();
        dialog.getDialogPane().lookupButton(start).disableProperty().bind(name.textProperty().map(String::isBlank));
        Platform.runLater(name::requestFocus);
        return dialog.showAndWait().filter(start::equals)
                .map(chosen -> new Request(task.getValue(), name.getText().strip(), minutes.getValue()));
    }

    /** Returns whether the user wants to use the new model from now on. */
    static boolean showResult(TrainResult result) {
        var report = new TextArea(result.report());
        report.setEditable(false);
        report.setWrapText(true);
        report.setPrefColumnCount(84);
        report.setMinHeight(340);
        report.setStyle("-fx-font-family: monospace;");
        var use = new ButtonType(Strings.get(result.improved() ? "train.use" : "train.useAnyway"),
                result.improved() ? ButtonBar.ButtonData.OK_DONE : ButtonBar.ButtonData.LEFT);
        String verdict = Strings.format(result.improved() ? "train.better" : "train.noBetter", result.model().name());
        Dialog<ButtonType> dialog = Dialogs.builder().title(Strings.get("train.title")).resizable().content(report)
                .headerText(verdict).buttons(use, ButtonType.CLOSE).build();
        // It opens unasked, perhaps while the user holds the space bar to pan. No key may choose a model.
        var button = (Button) dialog.getDialogPane().lookupButton(use);
        button.setDefaultButton(false);
        dialog.setOnShown(event -> report.requestFocus());
        return dialog.showAndWait().orElse(null) == use;
    }
}
