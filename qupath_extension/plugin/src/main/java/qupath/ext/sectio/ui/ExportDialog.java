package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.io.File;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import javafx.scene.control.ButtonType;
import qupath.ext.sectio.Export;
import qupath.ext.sectio.client.Monitor;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.dialogs.FileChoosers;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;

/** Asks what to export, and where to. */
final class ExportDialog {
    private ExportDialog() {
    }

    /** Returns the export to run as a job. */
    static Optional<Function<Monitor, Export.Report>> choose(QuPathGUI qupath) {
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
                .map(ExportDialog::newFolderIn)
                .map(folder -> monitor -> chosen == oneImage
                        ? Export.image(imageData, folder) : Export.project(project, folder, monitor));
    }

    private static String newFolderIn(File parent) {
        return IntStream.iterate(1, number -> number + 1)
                .mapToObj(number -> new File(parent, "sectio-export" + (number == 1 ? "" : "-" + number)))
                .filter(folder -> !folder.exists()).findFirst().orElseThrow().getPath();
    }
}
