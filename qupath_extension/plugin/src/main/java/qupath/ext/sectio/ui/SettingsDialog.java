package qupath.ext.sectio.ui;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import javafx.beans.binding.Bindings;
import javafx.beans.binding.BooleanBinding;
import javafx.geometry.Insets;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.ButtonType;
import javafx.scene.control.CheckBox;
import javafx.scene.control.Control;
import javafx.scene.control.Dialog;
import javafx.scene.control.PasswordField;
import javafx.scene.control.RadioButton;
import javafx.scene.control.TextField;
import javafx.scene.control.ToggleGroup;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.engine.Engine;
import qupath.fx.dialogs.Dialogs;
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
    private final CheckBox gpu = Controls.checkBox("settings.gpu");
    private final Jobs jobs = new Jobs();
    private final List<Settings> used = new ArrayList<>(List.of(saved));

    /** Returns whether the settings were saved. */
    boolean edit() {
        new ToggleGroup().getToggles().addAll(local, shared);
        (saved.isShared() ? shared : local).setSelected(true);
        gpu.setSelected(saved.gpu());
        token.setText(saved.token());
        BooleanBinding incomplete = shared.selectedProperty().and(
                Bindings.createBooleanBinding(() -> address.getText().isBlank(), address.textProperty()));
        Button test = Controls.button("settings.test", this::test);
        test.disableProperty().bind(jobs.running.or(incomplete));
        var content = new VBox(1.5 * Controls.GAP, local, localForm(), shared, sharedForm(), test, jobs.statusBar());
        content.setPrefSize(580, 500);

        Dialog<ButtonType> dialog = Dialogs.builder().title(Strings.get("settings.title")).content(content).resizable()
                .buttons(ButtonType.OK, ButtonType.CANCEL).build();
        dialog.getDialogPane().lookupButton(ButtonType.OK).disableProperty().bind(incomplete);
        boolean accepted = dialog.showAndWait().orElse(null) == ButtonType.OK;
        jobs.cancel();
        if (accepted) {
            entered().save();
        }
        stopEnginesNoLongerUsed();
        return accepted;
    }

    private Node localForm() {
        GridPane form = form(local);
        form.add(gpu, 0, 0, 3, 1);
        addPath(form, "settings.environment", environment, FileChoosers::promptForDirectory);
        addPath(form, "settings.wheels", wheels, FileChoosers::promptForDirectory);
        form.add(Controls.note(Strings.get("settings.local.note")), 0, form.getRowCount(), 3, 1);
        return form;
    }

    private Node sharedForm() {
        GridPane form = form(shared);
        address.setPromptText(Strings.get("settings.address.example"));
        Controls.addField(form, "settings.address", address);
        Controls.addField(form, "settings.token", token);
        addPath(form, "settings.caFile", caFile, FileChoosers::promptForFile);
        form.add(Controls.note(Strings.get("settings.shared.note")), 0, form.getRowCount(), 3, 1);
        return form;
    }

    private static GridPane form(RadioButton owner) {
        GridPane form = Controls.form();
        form.setPadding(new Insets(0, 0, 0, 3 * Controls.GAP));
        form.getColumnConstraints().getFirst().setPrefWidth(140);
        form.disableProperty().bind(owner.selectedProperty().not());
        return form;
    }

    private static void addPath(GridPane form, String key, TextField field, Supplier<File> chooser) {
        field.setPromptText(Strings.get("settings.optional"));
        Button browse = Controls.button("settings.browse",
                () -> Optional.ofNullable(chooser.get()).map(File::getPath).ifPresent(field::setText));
        browse.setMinWidth(Control.USE_PREF_SIZE);
        Controls.addField(form, key, field, browse);
    }

    private Settings entered() {
        return new Settings(shared.isSelected(), address.getText(), token.getText(), caFile.getText(),
                environment.getText(), wheels.getText(), gpu.isSelected());
    }

    private void test() {
        Settings settings = entered();
        used.add(settings);
        jobs.start(monitor -> Questions.consented(settings, monitor).build().describe(), server ->
                jobs.say(Strings.format("settings.connected", server.version(),
                        server.models().stream().map(Model::name).collect(Collectors.joining(", ")),
                        String.join(", ", server.devices()))));
    }

    private void stopEnginesNoLongerUsed() {
        Settings now = Settings.load();
        Thread.ofPlatform().daemon().start(() -> used.stream().map(Settings::engine)
                .filter(engine -> now.isShared() || engine != now.engine()).forEach(Engine::close));
    }
}
