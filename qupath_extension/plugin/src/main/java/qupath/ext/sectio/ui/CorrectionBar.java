package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import javafx.application.Platform;
import javafx.beans.value.ObservableValue;
import javafx.scene.Node;
import javafx.scene.control.CheckBox;
import javafx.scene.control.ToggleButton;
import javafx.scene.layout.HBox;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Corrections;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.viewer.tools.PathTools;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Merging, splitting and renumbering sections, and marking the image as reviewed. */
final class CorrectionBar {
    private final QuPathGUI qupath;
    private final Jobs jobs;
    private final ToggleButton split = new ToggleButton(Strings.get("correct.split"));
    private final VBox node;

    CorrectionBar(QuPathGUI qupath, Jobs jobs, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        this.jobs = jobs;
        split.setOnAction(event -> startSplit());
        // QuPath leaves the drawing tool, or announces the new line, or both, when the line is finished.
        qupath.getToolManager().selectedToolProperty().addListener(tool -> Platform.runLater(this::finishSplit));
        state.addListener((property, before, now) -> finishSplit());
        HBox edits = Controls.row(
                Controls.button("correct.merge", () -> correct(imageData -> select(List.of(Corrections.merge(imageData,
                        List.copyOf(imageData.getHierarchy().getSelectionModel().getSelectedObjects())))))),
                Controls.explained(split, "correct.split"),
                Controls.button("correct.renumber", () -> correct(Corrections::renumber)));
        edits.disableProperty().bind(state.map(found -> found.sections().isEmpty()));

        CheckBox outlines = reviewed("review.outlines", Task.TISSUE, state, Review::markOutlines);
        CheckBox classes = reviewed("review.classes", Task.TUMOR, state, Review::markClasses);
        outlines.disableProperty().bind(state.map(found -> found.measures().isEmpty()));
        classes.disableProperty().bind(state.map(found -> !found.hasClasses()));
        node = new VBox(Controls.GAP, edits, Controls.row(outlines, classes));
    }

    Node node() {
        return node;
    }

    private CheckBox reviewed(String key, Task task, ObservableValue<ImageState> state,
            BiConsumer<ImageData<BufferedImage>, Boolean> mark) {
        CheckBox box = Controls.checkBox(key);
        state.subscribe(found -> box.setSelected(found.reviewed().contains(task)));
        box.setOnAction(event -> correct(imageData -> mark.accept(imageData, box.isSelected())));
        return box;
    }

    private void startSplit() {
        if (!split.isSelected()) {
            qupath.getToolManager().setSelectedTool(PathTools.MOVE);
            jobs.say("");
        } else if (finishedLine().isPresent()) {
            finishSplit();
        } else {
            select(List.of());
            qupath.getToolManager().setSelectedTool(PathTools.POLYLINE);
            jobs.say(Strings.get("correct.split.prompt"));
        }
    }

    private void finishSplit() {
        Optional<PathObject> line = finishedLine();
        if (!split.isSelected() || line.isEmpty() && qupath.getToolManager().getSelectedTool() == PathTools.POLYLINE) {
            return;
        }
        split.setSelected(false);
        jobs.say("");
        line.ifPresent(drawn -> {
            qupath.getToolManager().setSelectedTool(PathTools.MOVE);
            correct(imageData -> select(Corrections.split(imageData, drawn)));
        });
    }

    private Optional<PathObject> finishedLine() {
        return Optional.ofNullable(qupath.getViewer().getSelectedObject())
                .filter(object -> object.isAnnotation() && object.getROI().isLine() && object.getParent() != null);
    }

    private void correct(Consumer<ImageData<BufferedImage>> correction) {
        jobs.now(() -> correction.accept(qupath.getImageData()));
    }

    private void select(List<PathObject> objects) {
        Viewing.highlight(qupath.getViewer(), objects);
    }
}
