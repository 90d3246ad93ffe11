package qupath.ext.sectio.ui;

import java.util.List;
import java.util.stream.Stream;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.DoubleProperty;
import javafx.beans.property.StringProperty;
import javafx.collections.FXCollections;
import javafx.collections.ObservableList;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.Task;
import qupath.lib.gui.prefs.PathPrefs;

/** What the user has chosen in the pane, remembered in QuPath's preferences, and what there is to choose from. */
final class Choices {
    static final String COLORECTAL = "colorectal";
    static final String SEMICOL = "semicol";

    final BooleanProperty selectedOnly = PathPrefs.createPersistentPreference("sectio.selectedOnly", false);
    final StringProperty model = PathPrefs.createPersistentPreference("sectio.model", Options.DEFAULTS.model());
    final StringProperty tumorModel = PathPrefs.createPersistentPreference("sectio.tumorModel", "");
    final StringProperty device = PathPrefs.createPersistentPreference("sectio.device", Options.DEFAULTS.device());
    final StringProperty sections =
            PathPrefs.createPersistentPreference("sectio.sections", Options.DEFAULTS.sections());
    final BooleanProperty keepPen = PathPrefs.createPersistentPreference("sectio.keepPen", false);
    final BooleanProperty tta = PathPrefs.createPersistentPreference("sectio.tta", false);
    final BooleanProperty blur = PathPrefs.createPersistentPreference("sectio.blur", false);
    final DoubleProperty minSectionMm2 =
            PathPrefs.createPersistentPreference("sectio.minSectionMm2", Options.DEFAULTS.minSectionMm2());

    final ObservableList<String> models = FXCollections.observableArrayList(Options.DEFAULTS.model());
    final ObservableList<String> tumorModels = FXCollections.observableArrayList("", COLORECTAL, SEMICOL);
    final ObservableList<String> devices = FXCollections.observableArrayList(Options.DEFAULTS.device());

    Options options() {
        return new Options(model.get(), tumorModel.get(), device.get(), keepPen.get(), minSectionMm2.get(),
                tta.get() && !tumorModel.get().isEmpty(), sections.get(), blur.get());
    }

    /** Returns how many of the further choices differ from their defaults. */
    long unusual() {
        Options usual = Options.DEFAULTS;
        return Stream.of(keepPen.get(), tta.get(), blur.get(), minSectionMm2.get() != usual.minSectionMm2(),
                !sections.get().equals(usual.sections()), !model.get().equals(usual.model()),
                !device.get().equals(usual.device())).filter(differs -> differs).count();
    }

    /** Offers what a server has. A choice that it lacks stays, so that no other model runs unnoticed in its place. */
    void offer(ServerInfo server) {
        offer(models, Options.DEFAULTS.model(), server.modelNames(Task.TISSUE), model);
        offer(tumorModels, "", server.modelNames(Task.TUMOR), tumorModel);
        offer(devices, Options.DEFAULTS.device(), server.devices(), device);
    }

    private static void offer(ObservableList<String> list, String first, List<String> offered, StringProperty choice) {
        String chosen = choice.get();
        List<String> names = Stream.of(List.of(first), offered, List.of(chosen)).flatMap(List::stream).distinct()
                .toList();
        if (!list.equals(names)) {
            list.setAll(names);
            choice.set(chosen);
        }
    }
}
