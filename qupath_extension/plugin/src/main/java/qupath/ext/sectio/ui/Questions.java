package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.io.File;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import javafx.application.Platform;
import javafx.beans.binding.Bindings;
import javafx.beans.property.SimpleBooleanProperty;
import javafx.beans.property.SimpleObjectProperty;
import javafx.beans.property.SimpleStringProperty;
import javafx.collections.FXCollections;
import javafx.scene.control.ButtonType;
import javafx.scene.control.Label;
import javafx.scene.control.Spinner;
import javafx.scene.control.TextArea;
import javafx.scene.control.TextField;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.Priority;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Export;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.engine.SetupPlan;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.dialogs.FileChoosers;
import qupath.fx.utils.FXUtils;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.dialogs.ProjectDialogs;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** What Sectio asks: consent to a download, which images, where an export goes, and what to train. */
final class Questions {
    /** Throws as cancelled if the user says no. Call it from a job. */
    static void consent(SetupPlan plan) {
        boolean agrees = FXUtils.callOnApplicationThread(() -> {
            Label heading = Controls.paragraph(plan.update() ? "consent.update" : "consent.first");
            heading.setStyle("-fx-font-weight: bold;");
            var content = new VBox(Controls.GAP, heading,
                    Controls.paragraph(new SimpleStringProperty(plan.description())),
                    Controls.small(Controls.paragraph("consent.alternatives")));
            content.setPrefWidth(500);
            return Controls.ask("consent", content, new SimpleBooleanProperty());
        });
        if (!agrees) {
            throw new SectioException.Cancelled();
        }
    }

    /** Asks which of the project's images to segment. */
    static Optional<List<ProjectImageEntry<BufferedImage>>> images(QuPathGUI qupath) {
        List<ProjectImageEntry<BufferedImage>> all = qupath.getProject().getImageList();
        var images = ProjectDialogs.createImageChoicePane(qupath, all, all, null);
        VBox.setVgrow(images, Priority.ALWAYS);
        var content = new VBox(Controls.GAP, Controls.paragraph("project.note"), images);
        content.setPrefWidth(700);
        return Controls.ask("project", content, Bindings.isEmpty(images.getTargetItems()))
                ? Optional.of(List.copyOf(images.getTargetItems())) : Optional.empty();
    }

    /** Asks what to export and where to, and returns the job that does it. */
    static Optional<Function<Monitor, Export.Report>> export(QuPathGUI qupath) {
        ImageData<BufferedImage> imageData = qupath.getImageData();
        Project<BufferedImage> project = qupath.getProject();
        var oneImage = new ButtonType(Strings.get("export.image"));
        var wholeProject = new ButtonType(Strings.get("export.project"));
        ButtonType chosen = project == null ? oneImage : imageData == null ? wholeProject
                : Dialogs.builder().title(Strings.get("export.title")).contentText(Strings.get("export.note"))
                        .buttons(oneImage, wholeProject, ButtonType.CANCEL).showAndWait().orElse(ButtonType.CANCEL);
        if (chosen == ButtonType.CANCEL) {
            return Optional.empty();
        }
        File start = project == null || project.getPath() == null ? null : project.getPath().getParent().toFile();
        return Optional.ofNullable(FileChoosers.promptForDirectory(Strings.get("export.folder"), start))
                .map(Questions::newFolderIn)
                .map(folder -> monitor -> chosen == oneImage
                        ? Export.image(imageData, folder) : Export.project(project, folder, monitor));
    }

    private static String newFolderIn(File parent) {
        return IntStream.iterate(1, number -> number + 1)
                .mapToObj(number -> new File(parent, "sectio-export" + (number == 1 ? "" : "-" + number)))
                .filter(folder -> !folder.exists()).findFirst().orElseThrow().getPath();
    }

    /** Asks what to train, and returns the job that does it. */
    static Optional<Function<Sectio, TrainResult>> training(Project<BufferedImage> project) {
        Function<Task, Long> reviewed = task ->
                project.getImageList().stream().filter(entry -> ProjectMetadata.isReviewed(entry, task)).count();
        var task = new SimpleObjectProperty<>(Collections.max(List.of(Task.values()), Comparator.comparing(reviewed)));
        var name = new TextField();
        name.setPromptText(Strings.get("train.name.example"));
        Spinner<Double> minutes = Controls.number(0.5, 1440, 10, 5);
        GridPane form = Controls.form();
        Controls.addField(form, "train.task", Controls.choice(task, FXCollections.observableArrayList(Task.values()),
                each -> Strings.get("train.task." + each, reviewed.apply(each))));
        Controls.addField(form, "train.name", name);
        Controls.addField(form, "train.minutes", minutes);
        var content = new VBox(2 * Controls.GAP, Controls.paragraph("train.note"), form);
        content.setPrefWidth(480);
        Platform.runLater(name::requestFocus);
        return !Controls.ask("train", content, name.textProperty().map(String::isBlank)) ? Optional.empty()
                : Optional.of(sectio -> task.get() == Task.TISSUE
                        ? sectio.trainTissue(project, name.getText().strip(), minutes.getValue())
                        : sectio.trainTumor(project, name.getText().strip(), minutes.getValue()));
    }

    /** Shows whether training helped, and returns whether the user wants the new model from now on. */
    static boolean adopts(TrainResult result) {
        TextArea report = Controls.report(result.report(), 340);
        report.setPrefColumnCount(84);
        report.setStyle("-fx-font-family: monospace;");
        // It opens unasked, perhaps while the user holds the space bar to pan. So no key may choose a model.
        var use = new ButtonType(Strings.get(result.improved() ? "train.use" : "train.useAnyway"));
        var dialog = Dialogs.builder().title(Strings.get("train.title")).resizable().content(report)
                .headerText(Strings.get(result.improved() ? "train.better" : "train.noBetter", result.model().name()))
                .buttons(use, ButtonType.CLOSE).build();
        dialog.setOnShown(event -> report.requestFocus());
        return dialog.showAndWait().orElse(null) == use;
    }
}
