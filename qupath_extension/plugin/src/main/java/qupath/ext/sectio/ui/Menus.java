package qupath.ext.sectio.ui;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;
import javafx.scene.control.Menu;
import javafx.scene.control.MenuItem;
import javafx.scene.control.SeparatorMenuItem;
import javafx.scene.input.KeyCombination;
import qupath.ext.sectio.images.ProjectImage;
import qupath.lib.gui.QuPathGUI;

/** Extensions > Sectio. */
final class Menus {
    private static final KeyCombination SHORTCUT = KeyCombination.keyCombination("shortcut+shift+G");
    private static final List<String> EXAMPLES =
            List.of("segment-slide", "score-tumor", "segment-project", "train-from-project");

    private Menus() {
    }

    static void install(QuPathGUI qupath) {
        ProjectImage.setViewers(() -> LiveImage.openImages(qupath));
        var commands = new Commands(qupath);
        MenuItem segment = item("command.slide", commands::segmentSlide);
        if (qupath.lookupAccelerator(SHORTCUT) == null) {
            segment.setAccelerator(SHORTCUT);
        }
        MenuItem project = item("command.project", commands::segmentProject);
        MenuItem export = item("command.export", commands::export);
        MenuItem train = item("command.train", commands::train);
        MenuItem settings = item("command.settings", commands::settings);
        Stream.of(segment, project, export, train, settings)
                .forEach(item -> item.disableProperty().bind(commands.jobs.running));
        var examples = new Menu(Strings.get("examples"));
        EXAMPLES.forEach(name -> examples.getItems().add(item("examples." + name, () -> showExample(qupath, name))));
        var review = new Menu(Strings.get("keys"));
        commands.keys.all.forEach(key -> review.getItems().add(
                Controls.item(Strings.get(key.name()) + " (" + key.code().getName() + ")", () -> {
                    commands.showPane();
                    key.command().run();
                })));
        Menu menu = qupath.getMenu("Extensions>" + Strings.get("title"), true);
        menu.getItems().addAll(segment, project, item("command.pane", commands::showPane), new SeparatorMenuItem(),
                item("command.worklist", commands.worklist::show), review, new SeparatorMenuItem(),
                export, train, new SeparatorMenuItem(), examples, settings);
        // An engine that is installed starts while the user chooses.
        menu.setOnShowing(event -> commands.listModels());
    }

    private static MenuItem item(String key, Runnable action) {
        return Controls.item(Strings.get(key), action);
    }

    private static void showExample(QuPathGUI qupath, String name) {
        try (InputStream script = Menus.class.getResourceAsStream("examples/" + name + ".groovy")) {
            qupath.getScriptEditor().showScript(
                    name + ".groovy", new String(script.readAllBytes(), StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
