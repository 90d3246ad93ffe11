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
        segment.setStyle("-fx-font-weight: bold;");
        HBox run = Controls.row(segment, Controls.button("command.project", commands::segmentProject));
        HBox more = Controls.row(Controls.button("command.export", commands::export),
                Controls.button("command.train.short", commands::train),
                Controls.button("command.settings", commands::settings));
        Button worklist = Controls.button("command.worklist", commands.worklist::show);
        Node options = OptionsForm.of(commands.choices);
        Stream.concat(Stream.of(options, run), more.getChildren().stream())
                .forEach(node -> node.disableProperty().bind(jobs.running));
        more.getChildren().addFirst(worklist);

        Node table = new SectionTable(qupath, state).node();
        VBox.setVgrow(table, Priority.ALWAYS);
        // The table makes room for a message, so that no button moves from under the mouse.
        var content = new VBox(Controls.GAP, options, run, new SlideSummary(qupath, commands, state).node(), table,
                jobs.statusBar(), new CorrectionBar(qupath, commands, state).node(), more);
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
