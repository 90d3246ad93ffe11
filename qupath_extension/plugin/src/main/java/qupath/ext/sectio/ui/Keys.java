package qupath.ext.sectio.ui;

import java.util.List;
import javafx.scene.control.TextInputControl;
import javafx.scene.input.KeyCode;
import javafx.scene.input.KeyCodeCombination;
import javafx.scene.input.KeyEvent;
import javafx.stage.Window;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Focus;
import qupath.lib.gui.QuPathGUI;

/** The keys for reviewing: letters that QuPath leaves free. They act only on an image that Sectio has worked on. */
final class Keys {
    /** The command's text is the string of {@code name}. */
    record Key(KeyCode code, String name, Runnable command) {
    }

    final List<Key> all;
    private final Commands commands;
    private KeyCode held;

    Keys(Commands commands) {
        this.commands = commands;
        Reviewing reviewing = commands.reviewing;
        all = List.of(
                new Key(KeyCode.J, "keys.next", () -> reviewing.step(1)),
                new Key(KeyCode.K, "keys.previous", () -> reviewing.step(-1)),
                new Key(KeyCode.Y, "keys.confirm", () -> reviewing.judge(Table.TUMOR)),
                new Key(KeyCode.X, "keys.reject", () -> reviewing.judge(Focus.OTHER)),
                new Key(KeyCode.I, "keys.rejectAs", reviewing::rejectAs),
                new Key(KeyCode.U, "keys.undo", reviewing::undo),
                new Key(KeyCode.T, "keys.cut", reviewing::nextCut),
                new Key(KeyCode.E, "keys.heatMap", commands.overlays::toggleHeatMap),
                new Key(KeyCode.Q, "keys.done", commands.worklist::finishSlide));
        // In every window, as viewers and Sectio's tab can be detached.
        Window.getWindows().subscribe(() -> Window.getWindows().forEach(this::listenTo));
        Window.getWindows().forEach(this::listenTo);
    }

    private void listenTo(Window window) {
        if (window.getProperties().put(this, true) == null) {
            window.addEventHandler(KeyEvent.KEY_PRESSED, event -> press(window, event));
            window.addEventFilter(KeyEvent.KEY_RELEASED, event -> held = null);
            window.focusedProperty().addListener(changed -> held = null);
        }
    }

    private void press(Window window, KeyEvent event) {
        QuPathGUI qupath = commands.qupath;
        boolean isOurs = window == qupath.getStage() || window.getScene() == qupath.getViewer().getView().getScene()
                || commands.isPaneIn(window);
        if (!isOurs || event.getTarget() instanceof TextInputControl) {
            return;
        }
        for (Key key : all) {
            var combination = new KeyCodeCombination(key.code);
            // The user may have given the letter to another command.
            if (combination.match(event) && qupath.lookupAccelerator(combination) == null
                    && commands.live.inventory().isSegmented()) {
                event.consume();
                // A key that is held down must not confirm one focus after another.
                if (held != key.code) {
                    held = key.code;
                    commands.inPane(key.command).run();
                }
            }
        }
    }
}
