package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.io.File;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import javafx.beans.binding.Bindings;
import javafx.scene.control.ButtonBar;
import javafx.scene.control.ButtonType;
import javafx.scene.control.Dialog;
import javafx.scene.layout.Priority;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Export;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.SectioBuilder;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.engine.SetupPlan;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.dialogs.FileChoosers;
import qupath.fx.utils.FXUtils;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.dialogs.ProjectDialogs;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** What Sectio asks before it starts: consent to a download, which images, and where an export goes. */
final class Questions {
    private Questions() {
    }

    /** Returns a builder that is ready to run, or throws as cancelled if the user says no. Call it from a job. */
    static SectioBuilder consented(Settings settings, Monitor monitor) {
        Optional<SetupPlan> plan = settings.isShared() ? Optional.empty() : settings.engine().pendingSetup();
        if (plan.isPresent() && !FXUtils.callOnApplicationThread(() -> agrees(plan.get()))) {
            throw SectioException.cancelled();
        }
        return Sectio.builder().settings(settings).allowDownload(plan.isPresent()).monitor(monitor);
    }

    private static boolean agrees(SetupPlan plan) {
        var agree = new ButtonType(Strings.get("consent.agree"), ButtonBar.ButtonData.OK_DONE);
        var content = new VBox(Controls.GAP,
                Controls.paragraph(plan.description()), Controls.note(Strings.get("consent.alternatives")));
        content.setPrefWidth(500);
        return Dialogs.builder().title(Strings.get("title"))
                .headerText(Strings.get(plan.update() ? "consent.update" : "consent.first"))
                .content(content).buttons(agree, ButtonType.CANCEL).showAndWait().orElse(null) == agree;
    }

    /** Asks which of the project's images to segment. */
    static Optional<List<ProjectImageEntry<BufferedImage>>> images(QuPathGUI qupath) {
        List<ProjectImageEntry<BufferedImage>> all = qupath.getProject().getImageList();
        var images = ProjectDialogs.createImageChoicePane(qupath, all, all, null);
        VBox.setVgrow(images, Priority.ALWAYS);
        var start = new ButtonType(Strings.get("project.start"), ButtonBar.ButtonData.OK_DONE);
        Dialog<ButtonType> dialog = Dialogs.builder().title(Strings.get("project.title")).resizable().prefWidth(720)
                .content(new VBox(Controls.GAP, Controls.paragraph(Strings.get("project.note")), images))
                .buttons(start, ButtonType.CANCEL).build();
        dialog.getDialogPane().lookupButton(start).disableProperty().bind(Bindings.isEmpty(images.getTargetItems()));
        return dialog.showAndWait().filter(start::equals).map(chosen -> List.copyOf(images.getTargetItems()));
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
}
