package qupath.ext.sectio.ui;

import java.util.function.Function;
import javafx.application.Platform;
import javafx.beans.binding.Bindings;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.Property;
import javafx.collections.FXCollections;
import javafx.collections.ObservableList;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.ButtonType;
import javafx.scene.control.CheckBox;
import javafx.scene.control.ComboBox;
import javafx.scene.control.Control;
import javafx.scene.control.Dialog;
import javafx.scene.control.Label;
import javafx.scene.control.Spinner;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.client.Options;
import qupath.fx.dialogs.Dialogs;

/** The choices for a run: those of every day, and the rest in a dialog. */
final class OptionsForm {
    private OptionsForm() {
    }

    static Node of(Choices choices) {
        GridPane form = Controls.form();
        Controls.addField(form, "options.area", either(choices.selectedOnly, "options.area"), more(choices));
        Controls.addField(form, "options.tumor", choice(choices.tumorModel, choices.tumorModels, name ->
                switch (name) {
                    case "" -> Strings.get("options.tumor.off");
                    case Choices.COLORECTAL, Choices.SEMICOL -> Strings.get("options.tumor." + name);
                    default -> name;
                }));
        GridPane.setColumnSpan(form.getChildren().getLast(), 2);
        Label colorectalOnly = Controls.note("");
        colorectalOnly.textProperty().bind(choices.tumorModel.map(name ->
                name.equals(Choices.COLORECTAL) || name.equals(Choices.SEMICOL)
                        ? Strings.get("options.tumor." + name + ".note") : ""));
        return new VBox(2, form, colorectalOnly);
    }

    private static Node more(Choices choices) {
        GridPane form = Controls.form();
        Controls.addField(form, "options.pen", either(choices.keepPen, "options.pen"));
        Controls.addField(form, "options.sections", choice(choices.sections,
                FXCollections.observableList(Options.SECTION_MODES), mode -> Strings.get("options.sections." + mode)));
        Spinner<Double> smallest = Controls.number(0, 10_000, choices.minSectionMm2.get(), 0.05);
        smallest.valueProperty().addListener((property, before, now) -> choices.minSectionMm2.set(now));
        Controls.addField(form, "options.smallest", smallest);
        Controls.addField(form, "options.model", choice(choices.model, choices.models, name ->
                name.equals(Options.DEFAULTS.model()) ? Strings.get("options.model.bundled") : name));
        Controls.addField(form, "options.device", choice(choices.device, choices.devices, name ->
                name.equals(Options.DEFAULTS.device()) ? Strings.get("options.device.auto") : name));
        CheckBox tta = Controls.checkBox("options.tta");
        tta.selectedProperty().bindBidirectional(choices.tta);
        tta.disableProperty().bind(choices.tumorModel.isEmpty());
        form.add(tta, 0, form.getRowCount(), 2, 1);
        CheckBox blur = Controls.checkBox("options.blur");
        blur.selectedProperty().bindBidirectional(choices.blur);
        form.add(blur, 0, form.getRowCount(), 2, 1);
        Dialog<ButtonType> dialog = Dialogs.builder().title(Strings.get("options.more.title")).content(form)
                .buttons(ButtonType.CLOSE).build();
        Button button = Controls.button("options.more", dialog::showAndWait);
        button.setMinWidth(Control.USE_PREF_SIZE);
        // A choice that is not the usual one should not hide.
        button.textProperty().bind(Bindings.createStringBinding(
                () -> Strings.format("options.more", choices.unusual()), choices.keepPen, choices.sections,
                choices.minSectionMm2, choices.model, choices.device, choices.tta, choices.blur));
        return button;
    }

    private static ComboBox<Boolean> either(BooleanProperty choice, String key) {
        return choice(choice, FXCollections.observableArrayList(false, true), value -> Strings.get(key + "." + value));
    }

    private static <T> ComboBox<T> choice(Property<T> choice, ObservableList<T> values, Function<T, String> label) {
        ComboBox<T> box = Controls.choice(values, label);
        box.setValue(choice.getValue());
        choice.addListener((property, before, now) -> box.setValue(now));
        // A box forgets its value while its list is replaced.
        box.valueProperty().addListener((property, before, now) -> {
            if (now == null) {
                Platform.runLater(() -> box.setValue(choice.getValue()));
            } else {
                choice.setValue(now);
            }
        });
        return box;
    }
}
