package qupath.ext.sectio.ui;

import java.util.function.BiFunction;
import javafx.geometry.Insets;
import javafx.scene.control.Button;
import javafx.scene.control.Label;
import javafx.scene.control.ScrollPane;
import javafx.scene.control.Tab;
import javafx.scene.layout.Priority;
import javafx.scene.layout.VBox;

/** A tab of QuPath's side panel: choices, progress, the sections, and the ways to correct them. */
final class SectioPane {

    static Tab create(Commands commands) {
        BiFunction<String, Runnable, Button> job = (key, command) ->
                Controls.disabledIf(Controls.button(key, commands.inPane(command)), commands.jobs.running);
        Button segment = job.apply("command.slide", commands::segmentSlide);
        segment.textProperty().bind(
                commands.choices.selectedOnly.map(only -> Strings.get(only ? "command.selection" : "command.slide")));
        segment.setStyle("-fx-font-weight: bold;");
        var table = new SectionTable(commands.live);
        VBox.setVgrow(table, Priority.ALWAYS);
        // The table makes room for a message, so that no button moves from under the mouse.
        var content = new VBox(Controls.GAP, Controls.disabledIf(commands.choices.form(), commands.jobs.running),
                Controls.row(segment, job.apply("command.project", commands::segmentProject)),
                SlideSummary.of(commands), table, commands.jobs.statusBar(), new CorrectionBar(commands),
                Controls.row(Controls.button("command.worklist", commands.worklist::show),
                        job.apply("command.export", commands::export),
                        job.apply("command.train.short", commands::train),
                        job.apply("command.settings", commands::settings)));
        content.setPadding(new Insets(Controls.GAP));
        var scrolling = new ScrollPane(content);
        scrolling.setFitToWidth(true);
        scrolling.setFitToHeight(true);
        VBox.setVgrow(scrolling, Priority.ALWAYS);
        Label research = Controls.small(Controls.paragraph("research"));
        research.setPadding(new Insets(Controls.GAP / 2, Controls.GAP, Controls.GAP / 2, Controls.GAP));
        var tab = new Tab(Strings.get("title"), new VBox(scrolling, research));
        tab.setClosable(false);
        return tab;
    }
}
