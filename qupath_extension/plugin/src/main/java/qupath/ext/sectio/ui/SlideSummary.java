package qupath.ext.sectio.ui;

import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javafx.beans.property.ObjectProperty;
import javafx.beans.property.SimpleObjectProperty;
import javafx.beans.value.ObservableValue;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.Label;
import javafx.scene.control.MenuItem;
import javafx.scene.control.SplitMenuButton;
import javafx.scene.layout.FlowPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Review;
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
    private final Jobs jobs;
    private final ObservableValue<ImageState> state;
    /** The focus that is selected in the viewer, or null. */
    private final ObjectProperty<Focus> current = new SimpleObjectProperty<>();

    SlideSummary(QuPathGUI qupath, Jobs jobs, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        this.jobs = jobs;
        this.state = state;
        state.subscribe(this::findCurrent);
        Viewing.onSelection(qupath, this::findCurrent);
    }

    Node node() {
        Label tissue = Controls.paragraph("");
        tissue.setStyle("-fx-font-weight: bold;");
        tissue.textProperty().bind(state.map(found -> found.measures().map(SlideSummary::tissue).orElse("")));
        Label tumor = Controls.paragraph("");
        tumor.textProperty().bind(state.map(found -> found.tumor().map(SlideSummary::tumor).orElse("")));
        var flags = new FlowPane(Controls.GAP / 2, Controls.GAP / 2);
        state.subscribe(found -> flags.getChildren().setAll(found.measures().stream()
                .flatMap(measures -> measures.flags().stream()).map(SlideSummary::chip).toList()));
        return Controls.shownIf(new VBox(Controls.GAP / 2, tissue, tumor, flags, foci()), tissue.visibleProperty());
    }

    private Node foci() {
        Button suspicious = Controls.button("focus.suspicious",
                () -> Focus.mostSuspicious(state.getValue().foci()).ifPresent(this::show));
        suspicious.disableProperty().bind(state.map(found -> Focus.mostSuspicious(found.foci()).isEmpty()));
        Label about = Controls.paragraph("");
        about.textProperty().bind(current.map(this::describe).orElse(""));
        Button confirm = Controls.button("focus.confirm",
                () -> judge(focus -> Review.confirm(qupath.getImageData(), focus)));
        var reject = Controls.explained(new SplitMenuButton(), "focus.reject");
        reject.setText(Strings.get("focus.reject"));
        reject.setOnAction(event -> reject(Focus.OTHER));
        state.subscribe(found -> reject.getItems().setAll(found.measures().stream()
                .flatMap(measures -> measures.total().classAreasMm2().keySet().stream())
                .filter(name -> !name.equals(Table.TUMOR)).map(this::rejection).toList()));
        Node verdicts = Controls.shownIf(Controls.row(confirm, reject), current.isNotNull());
        Node steps = Controls.row(suspicious,
                Controls.button("focus.previous", () -> step(-1)), Controls.button("focus.next", () -> step(1)));
        return Controls.shownIf(
                new VBox(Controls.GAP / 2, steps, about, verdicts), state.map(found -> !found.foci().isEmpty()));
    }

    private MenuItem rejection(String className) {
        var item = new MenuItem(className);
        item.setMnemonicParsing(false);
        item.setOnAction(event -> reject(className));
        return item;
    }

    private void reject(String className) {
        judge(focus -> Review.reject(qupath.getImageData(), focus, className));
    }

    private void judge(Consumer<PathObject> verdict) {
        jobs.now(() -> verdict.accept(current.get().object()));
        // Else the space bar, which pans the slide, would press the button again.
        qupath.getViewer().getView().requestFocus();
    }

    private void findCurrent() {
        PathObject selected = qupath.getViewer().getSelectedObject();
        current.set(state.getValue().foci().stream().filter(focus -> focus.object() == selected).findFirst()
                .orElse(null));
    }

    private void step(int direction) {
        List<Focus> foci = state.getValue().foci();
        int place = foci.indexOf(current.get());
        show(foci.get(place < 0 ? 0 : Math.floorMod(place + direction, foci.size())));
    }

    private void show(Focus focus) {
        Viewing.select(qupath.getViewer(), List.of(focus.object()));
        Viewing.zoom(qupath.getViewer(), List.of(focus.object()));
        qupath.getViewer().getView().requestFocus();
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
        return measures.sections().isEmpty() ? Strings.get("summary.noTissue") : Strings.format(
                "summary.tissue", measures.sections().size(), measures.tissueAreaMm2(), measures.usableAreaMm2());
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
