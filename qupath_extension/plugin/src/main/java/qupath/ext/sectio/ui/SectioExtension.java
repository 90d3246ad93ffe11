package qupath.ext.sectio.ui;

import java.util.List;
import java.util.function.BiFunction;
import javafx.scene.control.Menu;
import javafx.scene.control.MenuItem;
import javafx.scene.control.SeparatorMenuItem;
import javafx.scene.input.KeyCombination;
import qupath.ext.sectio.client.Jar;
import qupath.lib.common.Version;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.extensions.QuPathExtension;

/** Adds Sectio's menu. QuPath also constructs this for headless scripts, so it holds no state. */
public final class SectioExtension implements QuPathExtension {
    private static final List<String> EXAMPLES =
            List.of("segment-slide", "score-tumor", "segment-project", "train-from-project");

    @Override
    public void installExtension(QuPathGUI qupath) {
        var commands = new Commands(qupath);
        BiFunction<String, Runnable, MenuItem> job = (key, command) -> {
            MenuItem item = Controls.item(Strings.get(key), commands.inPane(command));
            item.disableProperty().bind(commands.jobs.running);
            return item;
        };
        MenuItem segment = job.apply("command.slide", commands::segmentSlide);
        KeyCombination shortcut = KeyCombination.keyCombination("shortcut+shift+G");
        segment.setAccelerator(qupath.lookupAccelerator(shortcut) == null ? shortcut : null);
        var examples = new Menu(Strings.get("examples"));
        EXAMPLES.forEach(name -> examples.getItems().add(Controls.item(Strings.get("examples." + name), () ->
                qupath.getScriptEditor().showScript(name + ".groovy",
                        Jar.text(getClass(), "examples/" + name + ".groovy")))));
        var review = new Menu(Strings.get("keys"));
        new Keys(commands).all.forEach(key -> review.getItems().add(Controls.item(
                Strings.get(key.name()) + " (" + key.code().getName() + ")", commands.inPane(key.command()))));
        Menu menu = qupath.getMenu("Extensions>" + getName(), true);
        menu.getItems().addAll(segment, job.apply("command.project", commands::segmentProject),
                Controls.item(Strings.get("command.pane"), commands.inPane(() -> { })), new SeparatorMenuItem(),
                Controls.item(Strings.get("command.worklist"), commands.worklist::show), review,
                new SeparatorMenuItem(), job.apply("command.export", commands::export),
                job.apply("command.train", commands::train), new SeparatorMenuItem(), examples,
                job.apply("command.settings", commands::settings));
        // An engine that is installed starts while the user chooses.
        menu.setOnShowing(event -> commands.listModels());
    }

    @Override
    public String getName() {
        return Strings.get("title");
    }

    @Override
    public String getDescription() {
        return Strings.get("description");
    }

    @Override
    public Version getQuPathVersion() {
        return Version.parse("0.6.0");
    }
}
