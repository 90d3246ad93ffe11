package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javafx.beans.value.ObservableValue;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.CheckBox;
import javafx.scene.control.MenuButton;
import javafx.scene.control.MenuItem;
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

/** Merging, splitting, renumbering and grouping sections, and marking the image as reviewed. */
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
        var cuts = Controls.explained(new MenuButton(Strings.get("cuts"), null,
                cutsItem("cuts.join", commands, Corrections::joinCuts),
                cutsItem("cuts.part", commands, Corrections::partCuts),
                cutsItem("cuts.best", commands, (imageData, selected) ->
                        Corrections.chooseBestCut(imageData, selected.size() == 1 ? selected.getFirst() : null))),
                "cuts");
        HBox edits = Controls.row(
                Controls.button("correct.merge",
                        () -> correct(imageData -> select(List.of(Corrections.merge(imageData, selected()))))),
                Controls.explained(split, "correct.split"),
                Controls.button("correct.renumber", () -> correct(Corrections::renumber)), cuts);
        edits.disableProperty().bind(state.map(found -> found.sections().isEmpty()));

        CheckBox slide = reviewed("review.slide", state.map(ImageState::isSlideReviewed), Review::markSlide);
        CheckBox outlines = reviewed(
                "review.outlines", state.map(found -> found.reviewed().contains(Task.TISSUE)), Review::markOutlines);
        CheckBox classes = reviewed(
                "review.classes", state.map(found -> found.reviewed().contains(Task.TUMOR)), Review::markClasses);
        Button done = Controls.button("review.done", commands.worklist::finishSlide);
        Stream.of(slide, outlines, done)
                .forEach(control -> control.disableProperty().bind(state.map(found -> found.measures().isEmpty())));
        classes.disableProperty().bind(state.map(found -> !found.hasClasses()));
        Button divide = Controls.button("correct.divide",
                () -> state.getValue().divisible().ifPresent(commands::divide));
        divide.setMnemonicParsing(false);
        divide.setMaxWidth(Double.MAX_VALUE);
        divide.textProperty().bind(state.map(found -> found.divisible()
                .map(section -> Strings.format("correct.divide", section.getDisplayedName())).orElse("")));
        divide.disableProperty().bind(jobs.running);
        Controls.shownIf(divide, state.map(found -> found.divisible().isPresent()));
        node = new VBox(Controls.GAP, divide, edits, Controls.row(outlines, classes), Controls.row(slide, done));
    }

    Node node() {
        return node;
    }

    private CheckBox reviewed(String key, ObservableValue<Boolean> isMarked,
            BiConsumer<ImageData<BufferedImage>, Boolean> mark) {
        CheckBox box = Controls.checkBox(key);
        isMarked.subscribe(box::setSelected);
        box.setOnAction(event -> correct(imageData -> mark.accept(imageData, box.isSelected())));
        return box;
    }

    private MenuItem cutsItem(
            String key, Commands commands, BiConsumer<ImageData<BufferedImage>, List<PathObject>> regroup) {
        return Controls.item(Strings.get(key), () -> correct(imageData -> {
            regroup.accept(imageData, selected());
            commands.align();
        }));
    }

    private List<PathObject> selected() {
        return List.copyOf(qupath.getViewer().getAllSelectedObjects());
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
