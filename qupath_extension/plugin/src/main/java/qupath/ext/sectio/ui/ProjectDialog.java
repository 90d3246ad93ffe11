package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Optional;
import javafx.beans.binding.Bindings;
import javafx.scene.control.ButtonBar;
import javafx.scene.control.ButtonType;
import javafx.scene.control.Dialog;
import javafx.scene.layout.Priority;
import javafx.scene.layout.VBox;
import qupath.fx.dialogs.Dialogs;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.dialogs.ProjectDialogs;
import qupath.lib.projects.ProjectImageEntry;

/** Asks which of a project's images to segment. */
final class ProjectDialog {
    private ProjectDialog() {
    }

    static Optional<List<ProjectImageEntry<BufferedImage>>> choose(QuPathGUI qupath) {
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
}
