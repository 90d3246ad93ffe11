package qupath.ext.sectio.ui;

import com.google.common.collect.Lists;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.SimpleBooleanProperty;
import javafx.geometry.Insets;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.PasswordField;
import javafx.scene.control.RadioButton;
import javafx.scene.control.TextField;
import javafx.scene.control.ToggleGroup;
import javafx.scene.layout.ColumnConstraints;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.SectioBuilder;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.engine.Engine;
import qupath.fx.dialogs.FileChoosers;

/** Where Sectio runs, with a button to try the settings before they are saved. */
final class SettingsDialog {
    private final Settings saved = Settings.load();
    private final RadioButton local = new RadioButton(Strings.get("settings.local"));
    private final RadioButton shared = new RadioButton(Strings.get("settings.shared"));
    private final TextField address = new TextField(saved.address());
    private final PasswordField token = new PasswordField();
    private final TextField caFile = new TextField(saved.caFile());
    private final TextField environment = new TextField(saved.environment());
    private final TextField wheels = new TextField(saved.wheels());
    private final BooleanProperty gpu = new SimpleBooleanProperty(saved.gpu());
    private final Jobs jobs = new Jobs();
    private final List<Settings> used = new ArrayList<>(List.of(saved));

    /** Returns whether the settings were saved. */
    boolean edit() {
        new ToggleGroup().getToggles().addAll(local, shared);
        (saved.isShared() ? shared : local).setSelected(true);
        token.setText(saved.token());
        var incomplete = shared.selectedProperty().and(address.textProperty().isEmpty());
        Button test = Controls.disabledIf(Controls.button("settings.test", this::test), jobs.running.or(incomplete));
        var content = new VBox(1.5 * Controls.GAP, local, localForm(), shared, sharedForm(), test, jobs.statusBar());
        content.setPrefSize(580, 500);
        boolean accepted = Controls.ask("settings", content, incomplete);
        jobs.cancel();
        if (accepted) {
            entered().save();
        }
        Settings now = Settings.load();
        Jobs.THREADS.execute(() -> used.stream().map(Settings::engine)
                .filter(engine -> now.isShared() || engine != now.engine()).forEach(Engine::close));
        return accepted;
    }

    private Node localForm() {
        GridPane form = form(local);
        form.add(Controls.checkBox("settings.gpu", gpu), 0, 0, 3, 1);
        addPath(form, "settings.environment", environment, FileChoosers::promptForDirectory);
        addPath(form, "settings.wheels", wheels, FileChoosers::promptForDirectory);
        form.add(Controls.small(Controls.paragraph("settings.local.note")), 0, form.getRowCount(), 3, 1);
        return form;
    }

    private Node sharedForm() {
        GridPane form = form(shared);
        address.setPromptText(Strings.get("settings.address.example"));
        Controls.addField(form, "settings.address", address);
        Controls.addField(form, "settings.token", token);
        addPath(form, "settings.caFile", caFile, FileChoosers::promptForFile);
        form.add(Controls.small(Controls.paragraph("settings.shared.note")), 0, form.getRowCount(), 3, 1);
        return form;
    }

    private static GridPane form(RadioButton owner) {
        GridPane form = Controls.form();
        form.setPadding(new Insets(0, 0, 0, 3 * Controls.GAP));
        form.getColumnConstraints().add(new ColumnConstraints(140));
        return Controls.disabledIf(form, owner.selectedProperty().not());
    }

    private static void addPath(GridPane form, String key, TextField field, Supplier<File> chooser) {
        field.setPromptText(Strings.get("settings.optional"));
        Button browse = Controls.button("settings.browse",
                () -> Optional.ofNullable(chooser.get()).map(File::getPath).ifPresent(field::setText));
        Controls.addField(form, key, field, browse);
    }

    private Settings entered() {
        return new Settings(shared.isSelected(), address.getText(), token.getText(), caFile.getText(),
                environment.getText(), wheels.getText(), gpu.get());
    }

    private void test() {
        Settings settings = entered();
        used.add(settings);
        SectioBuilder builder = Sectio.builder().settings(settings).consent(Questions::consent);
        jobs.start(monitor -> builder.monitor(monitor).build().describe(), server ->
                jobs.say(Strings.get("settings.connected", server.version(),
                        String.join(", ", Lists.transform(server.models(), Model::name)),
                        String.join(", ", server.devices()))));
    }
}
