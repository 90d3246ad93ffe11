package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import javafx.beans.value.ObservableValue;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.CheckBox;
import javafx.scene.control.ToggleButton;
import javafx.scene.layout.HBox;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Corrections;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Merging, splitting and renumbering sections, and marking the image as reviewed. */
final class CorrectionBar {
    private final QuPathGUI qupath;
    private final Jobs jobs;
    private final Gestures gestures;
    private final ToggleButton split = new ToggleButton(Strings.get("correct.split"));
    private final VBox node;

    CorrectionBar(QuPathGUI qupath, Commands commands, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        jobs = commands.jobs;
        gestures = commands.gestures;
        split.setOnAction(event -> startSplit());
        // Another tool or another image ends the wait for a line.
        qupath.getToolManager().selectedToolProperty().addListener((tool, before, now) -> endSplit());
        qupath.imageDataProperty().addListener((image, before, now) -> endSplit());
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
        Button divide = Controls.button("correct.divide",
                () -> state.getValue().divisible().ifPresent(commands::divide));
        divide.setMnemonicParsing(false);
        divide.setMaxWidth(Double.MAX_VALUE);
        divide.textProperty().bind(state.map(found -> found.divisible()
                .map(section -> Strings.format("correct.divide", section.getDisplayedName())).orElse("")));
        divide.disableProperty().bind(jobs.running);
        Controls.shownIf(divide, state.map(found -> found.divisible().isPresent()));
        node = new VBox(Controls.GAP, divide, edits, Controls.row(outlines, classes));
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
        PathObject selected = qupath.getViewer().getSelectedObject();
        if (!split.isSelected()) {
            endSplit();
        } else if (selected != null && selected.isAnnotation() && selected.getROI().isLine()) {
            splitAlong(selected);
        } else {
            select(List.of());
            gestures.lineTaker.set(this::splitAlong);
            jobs.say(Strings.get("correct.split.prompt"));
        }
    }

    private void splitAlong(PathObject line) {
        endSplit();
        correct(imageData -> select(Corrections.split(imageData, line)));
    }

    private void endSplit() {
        split.setSelected(false);
        if (gestures.lineTaker.get() != null) {
            gestures.lineTaker.set(null);
            jobs.say("");
        }
    }

    private void correct(Consumer<ImageData<BufferedImage>> correction) {
        jobs.now(() -> correction.accept(qupath.getImageData()));
    }

    private void select(List<PathObject> objects) {
        Viewing.select(qupath.getViewer(), objects);
    }
}
