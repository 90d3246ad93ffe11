package qupath.ext.sectio.ui;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import javafx.application.Platform;
import javafx.event.Event;
import javafx.event.EventType;
import javafx.scene.Node;
import javafx.scene.control.ButtonBase;
import javafx.scene.control.ComboBox;
import javafx.scene.control.Label;
import javafx.scene.input.KeyCode;
import javafx.scene.input.KeyEvent;
import javafx.stage.Stage;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.client.support.Python;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.prefs.PathPrefs;
import qupath.lib.gui.viewer.QuPathViewer;

/** Opens QuPath's window, with Sectio on the project's Python, and works it from another thread. */
abstract class Driver {
    final QuPathGUI qupath;
    final QuPathViewer viewer;

    Driver() {
        new Settings(false, "", "", "", Python.VENV.toString(), "", false).save();
        PathPrefs.imageTypeSettingProperty().set(PathPrefs.ImageTypeSetting.NONE);
        qupath = QuPathGUI.createInstance(new Stage());
        qupath.getStage().setWidth(1366);
        qupath.getStage().setHeight(700);
        viewer = qupath.getViewer();
    }

    abstract void work() throws Exception;

    /** Ends the program, with its error if a step went wrong. */
    static void start(Callable<Driver> driver) {
        try {
            Platform.startup(() -> { });
            get(driver).work();
            Runtime.getRuntime().halt(0);
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    void type(KeyCode... codes) throws Exception {
        for (KeyCode code : codes) {
            run(() -> List.of(KeyEvent.KEY_PRESSED, KeyEvent.KEY_RELEASED)
                    .forEach(type -> key(viewer.getView(), type, code)));
        }
    }

    static void key(Node target, EventType<KeyEvent> type, KeyCode code) {
        Event.fireEvent(target, new KeyEvent(type, "", "", code, false, false, false, false));
    }

    Node pane() {
        return qupath.getAnalysisTabPane().getTabs().get(1).getContent();
    }

    void choose(String command) {
        qupath.getMenu("Extensions>Sectio", false).getItems().stream().filter(item -> command.equals(item.getText()))
                .findAny().orElseThrow().fire();
    }

    boolean shows(String text) {
        return pane().lookupAll(".label").stream()
                .anyMatch(node -> node instanceof Label label && String.valueOf(label.getText()).contains(text));
    }

    ComboBox<?> tumorScoring() {
        return (ComboBox<?>) pane().lookupAll(".combo-box").stream()
                .filter(node -> ((ComboBox<?>) node).getItems().contains(Choices.COLORECTAL)).findAny().orElseThrow();
    }

    ButtonBase button(String text) {
        return (ButtonBase) pane().lookupAll("*").stream()
                .filter(node -> node instanceof ButtonBase found && text.equals(found.getText())).findAny()
                .orElseThrow();
    }

    static void await(Callable<Boolean> condition) throws Exception {
        long limit = System.nanoTime() + TimeUnit.MINUTES.toNanos(2);
        while (!get(condition)) {
            assertThat(System.nanoTime()).as("the wait's end").isLessThan(limit);
            Thread.sleep(100);
        }
    }

    static void run(Step step) throws Exception {
        get(() -> {
            step.run();
            return null;
        });
    }

    static <T> T get(Callable<T> work) throws Exception {
        var task = new FutureTask<>(work);
        Platform.runLater(task);
        return task.get(2, TimeUnit.MINUTES);
    }

    interface Step {
        void run() throws Exception;
    }
}
