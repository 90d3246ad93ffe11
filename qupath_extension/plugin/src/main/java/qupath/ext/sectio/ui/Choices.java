package qupath.ext.sectio.ui;

import java.util.List;
import java.util.stream.Stream;
import javafx.beans.binding.Bindings;
import javafx.beans.binding.BooleanExpression;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.DoubleProperty;
import javafx.beans.property.Property;
import javafx.beans.property.StringProperty;
import javafx.collections.FXCollections;
import javafx.collections.ObservableList;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.ButtonType;
import javafx.scene.control.Control;
import javafx.scene.control.Spinner;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.SectioBuilder;
import qupath.ext.sectio.client.Options;
import qupath.fx.dialogs.Dialogs;
import qupath.lib.gui.prefs.PathPrefs;

/** What the user has chosen in the pane, remembered in QuPath's preferences, and what there is to choose from. */
final class Choices {
    static final String COLORECTAL = "colorectal";

    final BooleanProperty selectedOnly = PathPrefs.createPersistentPreference("sectio.selectedOnly", false);
    final StringProperty model = PathPrefs.createPersistentPreference("sectio.model", Options.DEFAULTS.model());
    final StringProperty tumorModel = PathPrefs.createPersistentPreference("sectio.tumorModel", "");
    private final StringProperty device =
            PathPrefs.createPersistentPreference("sectio.device", Options.DEFAULTS.device());
    private final StringProperty sections =
            PathPrefs.createPersistentPreference("sectio.sections", Options.DEFAULTS.sections());
    private final BooleanProperty keepPen = PathPrefs.createPersistentPreference("sectio.keepPen", false);
    private final BooleanProperty tta = PathPrefs.createPersistentPreference("sectio.tta", false);
    private final BooleanProperty blur = PathPrefs.createPersistentPreference("sectio.blur", false);
    private final DoubleProperty minSectionMm2 =
            PathPrefs.createPersistentPreference("sectio.minSectionMm2", Options.DEFAULTS.minSectionMm2());

    private final ObservableList<String> models = FXCollections.observableArrayList();
    private final ObservableList<String> tumorModels = FXCollections.observableArrayList();
    private final ObservableList<String> devices = FXCollections.observableArrayList();

    Choices() {
        offer(List.of(), List.of(COLORECTAL, "semicol"), List.of());
    }

    SectioBuilder builder() {
        return Sectio.builder().model(model.get()).tumor(tumorModel.get()).device(device.get()).keepPen(keepPen.get())
                .minSectionMm2(minSectionMm2.get()).tta(tta.get() && !tumorModel.get().isEmpty())
                .sections(sections.get()).blur(blur.get());
    }

    /** Offers what a server has. A choice that it lacks stays, so that no other model runs unnoticed in its place. */
    void offer(List<String> tissueNames, List<String> tumorNames, List<String> deviceNames) {
        offer(models, Options.DEFAULTS.model(), tissueNames, model.get());
        offer(tumorModels, "", tumorNames, tumorModel.get());
        offer(devices, Options.DEFAULTS.device(), deviceNames, device.get());
    }

    /** Returns the choices of every day, with a button for the rest. */
    Node form() {
        GridPane form = Controls.form();
        Controls.addField(form, "options.area", either(selectedOnly, "options.area"), more());
        Controls.addField(form, "options.tumor", named(tumorModel, tumorModels, "options.tumor"));
        GridPane.setColumnSpan(form.getChildren().getLast(), 2);
        return new VBox(2, form, Controls.small(Controls.paragraph(
                tumorModel.map(name -> Strings.find("options.tumor.note." + name).orElse("")))));
    }

    private Button more() {
        GridPane form = Controls.form();
        Controls.addField(form, "options.pen", either(keepPen, "options.pen"));
        Controls.addField(form, "options.sections",
                named(sections, FXCollections.observableList(Options.SECTION_MODES), "options.sections"));
        Spinner<Double> smallest = Controls.number(0, 10_000, minSectionMm2.get(), 0.05);
        smallest.valueProperty().subscribe(minSectionMm2::set);
        Controls.addField(form, "options.smallest", smallest);
        Controls.addField(form, "options.model", named(model, models, "options.model"));
        Controls.addField(form, "options.device", named(device, devices, "options.device"));
        var content = new VBox(Controls.GAP, form, Controls.disabledIf(Controls.checkBox("options.tta", tta),
                tumorModel.isEmpty()), Controls.checkBox("options.blur", blur));
        Button button = Controls.button("options.more", Dialogs.builder().title(Strings.get("options.more.title"))
                .content(content).buttons(ButtonType.CLOSE).build()::showAndWait);
        // A choice that is not the usual one should not hide.
        BooleanExpression[] unusual = {keepPen, tta, blur, sections.isNotEqualTo(Options.DEFAULTS.sections()),
            minSectionMm2.isNotEqualTo(Options.DEFAULTS.minSectionMm2(), 0),
            model.isNotEqualTo(Options.DEFAULTS.model()), device.isNotEqualTo(Options.DEFAULTS.device())};
        button.textProperty().bind(Bindings.createStringBinding(
                () -> Strings.get("options.more", Stream.of(unusual).filter(BooleanExpression::get).count()), unusual));
        return button;
    }

    /** The chosen name never leaves the list, as its box would forget it. */
    private static void offer(ObservableList<String> list, String first, List<String> offered, String chosen) {
        var names = Stream.of(List.of(first), offered, List.of(chosen)).flatMap(List::stream).distinct().toList();
        list.retainAll(names);
        list.addAll(names.stream().filter(name -> !list.contains(name)).toList());
    }

    private static Control either(BooleanProperty choice, String key) {
        return named(choice, FXCollections.observableArrayList(false, true), key);
    }

    /** Shows a value by the string "key.is.value", or else as it is. */
    private static <T> Control named(Property<T> choice, ObservableList<T> values, String key) {
        return Controls.choice(choice, values, value -> Strings.find(key + ".is." + value).orElse(value.toString()));
    }
}
