package qupath.ext.sectio.ui;

import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javafx.beans.binding.Bindings;
import javafx.beans.property.ObjectProperty;
import javafx.beans.property.SimpleObjectProperty;
import javafx.beans.value.ObservableValue;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.Label;
import javafx.scene.control.SplitMenuButton;
import javafx.scene.layout.FlowPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Corrections;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.objects.PathObject;

/** The whole slide's numbers and flags, and the way through its tumor foci. */
final class SlideSummary {
    private static final String CHIP =
            "-fx-padding: 1 6; -fx-background-radius: 8; -fx-background-color: rgba(240, 160, 0, 0.3);";

    private final QuPathGUI qupath;
    private final Commands commands;
    private final ObservableValue<ImageState> state;
    /** The focus that is selected in the viewer, or null. */
    private final ObjectProperty<Focus> current = new SimpleObjectProperty<>();

    SlideSummary(QuPathGUI qupath, Commands commands, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        this.commands = commands;
        this.state = state;
        state.subscribe(this::findCurrent);
        Viewing.onSelection(qupath, this::findCurrent);
    }

    Node node() {
        Label tissue = Controls.paragraph("");
        tissue.setStyle("-fx-font-weight: bold;");
        tissue.textProperty().bind(state.map(found -> found.measures().map(SlideSummary::tissue).orElse("")));
        state.subscribe(found -> tissue.setTooltip(
                Controls.tooltip(Strings.format("summary.models", String.join(", ", found.models())))));
        Label tumor = Controls.paragraph("");
        tumor.textProperty().bind(state.map(found -> found.tumor().map(SlideSummary::tumor).orElse("")));
        var flags = new FlowPane(Controls.GAP / 2, Controls.GAP / 2);
        state.subscribe(found -> flags.getChildren().setAll(found.measures().stream()
                .flatMap(measures -> measures.flags().stream()).map(SlideSummary::chip).toList()));
        return Controls.shownIf(new VBox(Controls.GAP / 2, tissue, tumor, Controls.shownIf(flags,
                Bindings.isNotEmpty(flags.getChildren())), foci(), views()), tissue.visibleProperty());
    }

    private Node foci() {
        Reviewing reviewing = commands.reviewing;
        Button suspicious = Controls.button("focus.suspicious", reviewing::mostSuspicious);
        suspicious.disableProperty().bind(state.map(found -> Focus.mostSuspicious(found.foci()).isEmpty()));
        Node steps = Controls.row(suspicious, Controls.button("focus.previous", () -> reviewing.step(-1)),
                Controls.button("focus.next", () -> reviewing.step(1)));
        Label about = Controls.paragraph("");
        about.textProperty().bind(current.map(this::describe).orElse(Strings.get("focus.keys")));

        Button confirm = Controls.button("focus.confirm", () -> reviewing.judge(Table.TUMOR));
        var reject = Controls.explained(new SplitMenuButton(), "focus.reject");
        reject.setText(Strings.get("focus.reject"));
        reject.setOnAction(event -> reviewing.judge(Focus.OTHER));
        state.subscribe(found -> reject.getItems().setAll(commands.rejections()));
        Stream.of(confirm, reject).forEach(button -> button.disableProperty().bind(current.isNull()));
        Button undo = Controls.button("focus.undo", reviewing::undo);
        undo.disableProperty().bind(Bindings.isEmpty(reviewing.history));
        return Controls.shownIf(new VBox(Controls.GAP / 2, steps, about, Controls.row(confirm, reject, undo)),
                state.map(found -> !found.foci().isEmpty()));
    }

    private Node views() {
        return Controls.row(
                Controls.shownIf(Controls.toggle("view.heatMap", commands.overlays.showsHeatMap),
                        state.map(found -> found.heatMap().isPresent())),
                Controls.toggle("view.legend", commands.overlays.showsLegend),
                Controls.shownIf(Controls.button("cuts.next", commands.reviewing::nextCut),
                        state.map(ImageState::hasSerialCuts)),
                Controls.shownIf(Controls.button("grid.make",
                        () -> commands.jobs.now(() -> Corrections.makeGrid(qupath.getImageData()))),
                        state.map(ImageState::canMakeGrid)));
    }

    private void findCurrent() {
        PathObject selected = qupath.getViewer().getSelectedObject();
        current.set(state.getValue().foci().stream().filter(focus -> focus.object() == selected).findFirst()
                .orElse(null));
    }

    private String describe(Focus focus) {
        return Strings.format("focus.about", focus.object().getDisplayedName(), state.getValue().foci().size(),
                focus.score(), focus.object().getMeasurementList().get(Table.label(Table.AREA)))
                + (focus.verdict() == null ? "" : ", " + Strings.get("focus." + focus.verdict()));
    }

    private static Label chip(String key) {
        var chip = new Label(Table.flag(key).label());
        chip.setStyle(CHIP);
        chip.setTooltip(Controls.tooltip(Table.flag(key).text()));
        return chip;
    }

    private static String tissue(SlideMeasures measures) {
        return measures.sections().isEmpty() ? Strings.get("summary.noTissue")
                : Strings.format(measures.pieces() < measures.sections().size() ? "summary.pieces" : "summary.tissue",
                        measures.sections().size(), measures.tissueAreaMm2(), measures.usableAreaMm2(),
                        measures.pieces());
    }

    private static String tumor(Measures scores) {
        String score = scores.tumorScore() == null ? Strings.format("summary.notScored", scores.notScored())
                : Strings.format(scores.cutOff() == null ? "summary.score"
                        : scores.isSuspicious() ? "summary.above"
                                : "summary.below", scores.tumorScore(), scores.cutOff());
        String shares =
                Stream.of(Optional.ofNullable(scores.tumorFraction()).map(x -> Strings.format("summary.fraction", x)),
                        Optional.ofNullable(scores.tumorStromaRatio()).map(x -> Strings.format("summary.ratio", x)))
                .flatMap(Optional::stream).collect(Collectors.joining(", "));
        return (score + "\n" + shares).strip();
    }
}
