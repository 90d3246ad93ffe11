package qupath.ext.sectio.ui;

import java.util.stream.Stream;
import javafx.beans.binding.Bindings;
import javafx.beans.value.ObservableValue;
import javafx.geometry.Insets;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.Label;
import javafx.scene.control.ScrollPane;
import javafx.scene.control.Tab;
import javafx.scene.layout.HBox;
import javafx.scene.layout.Priority;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.gui.QuPathGUI;

/** A tab of QuPath's side panel: choices, progress, the sections, and the ways to correct them. */
final class SectioPane {
    private SectioPane() {
    }

    static Tab create(QuPathGUI qupath, Commands commands, ObservableValue<ImageState> state) {
        Jobs jobs = commands.jobs;
        Button segment = Controls.button("command.slide", commands::segmentSlide);
        segment.textProperty().bind(Bindings.when(commands.choices.selectedOnly)
                .then(Strings.get("command.selection")).otherwise(Strings.get("command.slide")));
        segment.setStyle("-fx-font-weight: bold; -fx-padding: 7;");
        HBox run = Controls.row(segment, Controls.button("command.project", commands::segmentProject));
        run.getChildren().getLast().setStyle("-fx-padding: 7;");
        HBox more = Controls.row(Controls.button("command.export", commands::export),
                Controls.button("command.train.short", commands::train),
                Controls.button("command.settings", commands::settings));
        Node options = OptionsForm.of(commands.choices);
        Stream.of(options, run, more).forEach(node -> node.disableProperty().bind(jobs.running));

        Node table = new SectionTable(qupath, state).node();
        VBox.setVgrow(table, Priority.ALWAYS);
        Label models = Controls.note("");
        models.textProperty().bind(state.map(found ->
                found.models().isEmpty() ? "" : Strings.format("summary.models", String.join(", ", found.models()))));
        var content = new VBox(Controls.GAP, options, run, jobs.statusBar(),
                new SlideSummary(qupath, jobs, state).node(), table, new CorrectionBar(qupath, commands, state).node(),
                more, models);
        content.setPadding(new Insets(Controls.GAP));
        var scrolling = new ScrollPane(content);
        scrolling.setFitToWidth(true);
        scrolling.setFitToHeight(true);
        VBox.setVgrow(scrolling, Priority.ALWAYS);
        Label research = Controls.note(Strings.get("research"));
        research.setPadding(new Insets(Controls.GAP / 2, Controls.GAP, Controls.GAP / 2, Controls.GAP));
        var tab = new Tab(Strings.get("title"), new VBox(scrolling, research));
        tab.setClosable(false);
        return tab;
    }
}
