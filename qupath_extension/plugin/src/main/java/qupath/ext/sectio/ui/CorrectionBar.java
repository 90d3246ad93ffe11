package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import javafx.beans.property.SimpleBooleanProperty;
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
import qupath.ext.sectio.objects.Selection;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Merging, splitting, renumbering and grouping sections, and marking the image as reviewed. */
final class CorrectionBar extends VBox {
    private final Commands commands;
    private final LiveImage live;

    CorrectionBar(Commands commands) {
        super(Controls.GAP);
        this.commands = commands;
        live = commands.live;
        Button divide = Controls.button("correct.divide",
                () -> live.state.get().divisible().map(Selection::dividing).ifPresent(commands::segment));
        divide.setMnemonicParsing(false);
        divide.setMaxWidth(Double.MAX_VALUE);
        divide.textProperty().bind(live.state.map(found -> found.divisible()
                .map(section -> Strings.get("correct.divide", section.getDisplayedName())).orElse("")));
        Controls.shownIf(Controls.disabledIf(divide, commands.jobs.running), divide.textProperty().isNotEmpty());

        var cuts = new MenuButton(Strings.get("cuts"), null,
                regrouping("cuts.join", Corrections::joinCuts), regrouping("cuts.part", Corrections::partCuts),
                regrouping("cuts.best", (imageData, selected) ->
                        Corrections.chooseBestCut(imageData, selected.size() == 1 ? selected.getFirst() : null)));
        HBox edits = Controls.row(
                Controls.button("correct.merge", correction(imageData ->
                        live.select(List.of(Corrections.merge(imageData, live.selected()))))),
                split(), Controls.button("correct.renumber", correction(Corrections::renumber)),
                Controls.explained(cuts, "cuts"));

        var unsegmented = live.state.map(found -> found.measures().isEmpty());
        var outlines = tick("review.outlines", found -> found.reviewed().contains(Task.TISSUE), Review::markOutlines);
        var classes = tick("review.classes", found -> found.reviewed().contains(Task.TUMOR), Review::markClasses);
        getChildren().addAll(divide, Controls.disabledIf(edits, live.state.map(found -> found.sections().isEmpty())),
                Controls.row(Controls.disabledIf(outlines, unsegmented),
                        Controls.disabledIf(classes, live.state.map(found -> !found.hasClasses()))),
                Controls.disabledIf(Controls.row(tick("review.slide", ImageState::isSlideReviewed, Review::markSlide),
                        Controls.button("review.done", commands.inPane(commands.worklist::finishSlide))), unsegmented));
    }

    private CheckBox tick(String key, Predicate<ImageState> isSet, BiConsumer<ImageData<BufferedImage>, Boolean> set) {
        CheckBox box = Controls.checkBox(key, new SimpleBooleanProperty());
        live.state.subscribe(found -> box.setSelected(isSet.test(found)));
        box.setOnAction(event -> correction(imageData -> set.accept(imageData, box.isSelected())).run());
        return box;
    }

    private MenuItem regrouping(String key, BiConsumer<ImageData<BufferedImage>, List<PathObject>> regroup) {
        return Controls.item(Strings.get(key), correction(imageData -> {
            regroup.accept(imageData, live.selected());
            commands.align();
        }));
    }

    /** It is down while Sectio waits for a line. Another tool or another image ends the wait. */
    private ToggleButton split() {
        ToggleButton split = Controls.toggle("correct.split", new SimpleBooleanProperty());
        Consumer<PathObject> along = line -> {
            split.setSelected(false);
            correction(imageData -> live.select(Corrections.split(imageData, line))).run();
        };
        split.selectedProperty().subscribe((before, isDown) -> {
            commands.gestures.lineTaker = isDown ? along : null;
            commands.jobs.say(isDown ? Strings.get("correct.split.prompt") : "");
        });
        split.setOnAction(event -> live.selected().stream().filter(each -> each.hasROI() && each.getROI().isLine())
                .findFirst().ifPresentOrElse(along, () -> live.select(List.of())));
        live.qupath.getToolManager().selectedToolProperty().subscribe((before, now) -> split.setSelected(false));
        live.qupath.imageDataProperty().subscribe((before, now) -> split.setSelected(false));
        return split;
    }

    private Runnable correction(Consumer<ImageData<BufferedImage>> correction) {
        return () -> commands.jobs.now(() -> correction.accept(live.qupath.getImageData()));
    }
}
