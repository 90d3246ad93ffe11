package qupath.ext.sectio.ui;

import javafx.beans.binding.Bindings;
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

/** The whole slide's numbers and flags, and the way through its tumor foci. */
final class SlideSummary {
    private static final String CHIP =
            "-fx-padding: 1 6; -fx-background-radius: 8; -fx-background-color: rgba(240, 160, 0, 0.3);";

    static Node of(Commands commands) {
        ObservableValue<ImageState> state = commands.live.state;
        Label tissue = Controls.paragraph(state.map(found -> found.measures().map(SlideSummary::tissue).orElse("")));
        tissue.setStyle("-fx-font-weight: bold;");
        tissue.tooltipProperty().bind(
                state.map(found -> Controls.tooltip(Strings.get("summary.models", String.join(", ", found.models())))));
        Label tumor = Controls.paragraph(state.map(found -> found.tumor().map(SlideSummary::tumor).orElse("")));
        var flags = new FlowPane(Controls.GAP / 2, Controls.GAP / 2);
        state.subscribe(found -> flags.getChildren().setAll(found.measures().stream()
                .flatMap(measures -> measures.flags().stream()).map(SlideSummary::chip).toList()));
        Node views = Controls.row(
                Controls.shownIf(Controls.toggle("view.heatMap", commands.overlays.showsHeatMap),
                        state.map(found -> found.heatMap().isPresent())),
                Controls.toggle("view.legend", commands.overlays.showsLegend),
                Controls.shownIf(Controls.button("cuts.next", commands.reviewing::nextCut),
                        state.map(ImageState::hasSerialCuts)),
                Controls.shownIf(Controls.button("grid.make", commands.inPane(() ->
                        Corrections.makeGrid(commands.qupath.getImageData()))), state.map(ImageState::canMakeGrid)));
        return Controls.shownIf(new VBox(Controls.GAP / 2, tissue, tumor,
                Controls.shownIf(flags, Bindings.isNotEmpty(flags.getChildren())),
                foci(commands.live, commands.reviewing), views), tissue.visibleProperty());
    }

    private static Node foci(LiveImage live, Reviewing reviewing) {
        Node steps = Controls.row(Controls.disabledIf(Controls.button("focus.suspicious", reviewing::mostSuspicious),
                        live.state.map(found -> Focus.mostSuspicious(found.foci()).isEmpty())),
                Controls.button("focus.previous", () -> reviewing.step(-1)),
                Controls.button("focus.next", () -> reviewing.step(1)));
        var current = Bindings.createObjectBinding(
                () -> reviewing.selected(live.state.get().foci()).orElse(null), live.state, live.selection);
        Label about = Controls.paragraph(current.map(focus -> Strings.get("focus.about",
                focus.object().getDisplayedName(), live.state.get().foci().size(), focus.score(),
                focus.object().getMeasurementList().get(Table.label(Table.AREA)))
                + (focus.verdict() == null ? "" : ", " + Strings.get("focus." + focus.verdict())))
                .orElse(Strings.get("focus.keys")));
        var reject = Controls.explained(new SplitMenuButton(), "focus.reject");
        reject.setText(Strings.get("focus.reject"));
        reject.setOnAction(event -> reviewing.judge(Focus.OTHER));
        live.state.subscribe(found -> reject.getItems().setAll(reviewing.rejections()));
        Button confirm = Controls.button("focus.confirm", () -> reviewing.judge(Table.TUMOR));
        Button undo = Controls.button("focus.undo", reviewing::undo);
        Node verdicts = Controls.row(Controls.disabledIf(confirm, current.isNull()),
                Controls.disabledIf(reject, current.isNull()),
                Controls.disabledIf(undo, Bindings.isEmpty(reviewing.history)));
        return Controls.shownIf(new VBox(Controls.GAP / 2, steps, about, verdicts),
                live.state.map(found -> !found.foci().isEmpty()));
    }

    private static Label chip(String key) {
        var chip = new Label(Table.flag(key).label());
        chip.setStyle(CHIP);
        chip.setTooltip(Controls.tooltip(Table.flag(key).text()));
        return chip;
    }

    private static String tissue(SlideMeasures measures) {
        return measures.sections().isEmpty() ? Strings.get("summary.noTissue")
                : Strings.get(measures.pieces() < measures.sections().size() ? "summary.pieces" : "summary.tissue",
                        measures.sections().size(), measures.tissueAreaMm2(), measures.usableAreaMm2(),
                        measures.pieces());
    }

    private static String tumor(Measures scores) {
        String score = scores.tumorScore() == null ? Strings.get("summary.notScored", scores.notScored())
                : Strings.get(scores.cutOff() == null ? "summary.score"
                        : scores.isSuspicious() ? "summary.above"
                                : "summary.below", scores.tumorScore(), scores.cutOff());
        String fraction = scores.tumorFraction() == null ? "" : Strings.get("summary.fraction", scores.tumorFraction());
        String ratio = scores.tumorStromaRatio() == null ? "" : Strings.get("summary.ratio", scores.tumorStromaRatio());
        return (score + "\n" + fraction + (fraction.isEmpty() || ratio.isEmpty() ? "" : ", ") + ratio).strip();
    }
}
