package qupath.ext.sectio.ui;

import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import javafx.collections.FXCollections;
import javafx.collections.ObservableList;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.geom.Point;
import org.locationtech.jts.geom.util.AffineTransformation;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.objects.PathObject;

/** The way through a slide's foci and cuts. It reads the hierarchy, as keys come faster than the pane follows. */
final class Reviewing {
    /** A focus as it was before a verdict. Its class is null if it had none. */
    private record Earlier(UUID focus, String verdictsClass) {
    }

    /** QuPath's own Undo is off once cells are detected, so verdicts have theirs. */
    final ObservableList<Earlier> history = FXCollections.observableArrayList();
    private final QuPathGUI qupath;
    private final Jobs jobs;
    /** Where the last step to a cut led, or null. */
    private Coordinate arrivedAt;

    Reviewing(QuPathGUI qupath, Jobs jobs) {
        this.qupath = qupath;
        this.jobs = jobs;
        qupath.imageDataProperty().addListener((property, before, now) -> {
            history.clear();
            if (arrivedAt != null) {
                arrivedAt = null;
                qupath.getViewer().setRotation(0);
            }
        });
    }

    void mostSuspicious() {
        Focus.mostSuspicious(foci()).map(Focus::object).ifPresent(this::show);
    }

    /** With no focus selected, it takes up at the first that has no verdict. */
    void step(int direction) {
        List<Focus> foci = foci();
        if (foci.isEmpty()) {
            jobs.say(Strings.get("focus.none"));
            return;
        }
        jobs.say("");
        show(selected(foci).map(focus -> foci.get(Math.floorMod(foci.indexOf(focus) + direction, foci.size())))
                .or(() -> open(foci).findFirst()).orElse(foci.getFirst()).object());
    }

    /** Confirms the selected focus as Tumor or rejects it as another class, and goes on to one that has no verdict. */
    void judge(String className) {
        selected(foci()).ifPresentOrElse(focus -> jobs.now(() -> {
            var earlier = new Earlier(focus.object().getID(), focus.verdict() == null ? null
                    : Objects.requireNonNullElse(focus.object().getClassification(), Focus.OTHER));
            give(focus.object(), className);
            history.add(earlier);
            List<Focus> foci = foci();
            Optional<Focus> next = open(foci).filter(other -> other.number() > focus.number()).findFirst()
                    .or(() -> open(foci).findFirst());
            next.map(Focus::object).ifPresent(this::show);
            jobs.say(Strings.format(className.equals(Table.TUMOR) ? "focus.wasConfirmed" : "focus.wasRejected",
                    focus.object().getDisplayedName(), className, open(foci).count()));
        }), () -> jobs.say(Strings.get("focus.noneSelected")));
        // Else the space bar, which pans the slide, would press a button again.
        qupath.getViewer().getView().requestFocus();
    }

    void undo() {
        if (history.isEmpty()) {
            jobs.say(Strings.get("focus.undo.nothing"));
            return;
        }
        Earlier earlier = history.removeLast();
        inventory().stream().flatMap(found -> found.all().stream()).filter(each -> each.getID().equals(earlier.focus))
                .findFirst().ifPresentOrElse(focus -> jobs.now(() -> {
                    // Tumor that the user drew is no focus while it has another class.
                    if (!Tags.isSectios(focus)) {
                        focus.setClassification(earlier.verdictsClass);
                    }
                    give(focus, earlier.verdictsClass);
                    show(focus);
                }), this::undo);
    }

    /** Goes from the middle of the view to the same spot on the next cut through that piece, turned to match. */
    void nextCut() {
        QuPathViewer viewer = qupath.getViewer();
        var spot = new Coordinate(viewer.getCenterPixelX(), viewer.getCenterPixelY());
        Point point = new GeometryFactory().createPoint(spot);
        List<PathObject> sections = inventory().map(Inventory::sections).orElse(List.of());
        // On the glass beside a cut that is smaller than the last, another piece may lie nearer.
        PathObject from = sections.stream().min(Comparator.comparingDouble(section ->
                section == viewer.getSelectedObject() && spot.equals(arrivedAt) ? -1
                        : Annotations.geometry(section).distance(point))).orElse(null);
        List<PathObject> cuts = from == null ? List.of() : Cuts.of(from, sections);
        if (cuts.size() < 2) {
            jobs.say(Strings.get("cuts.only"));
            return;
        }
        int place = (cuts.indexOf(from) + 1) % cuts.size();
        PathObject to = cuts.get(place);
        Optional<AffineTransformation> fit = Cuts.between(from, to);
        Viewing.select(viewer, List.of(to));
        Viewing.move(viewer, fit.orElseGet(() -> AffineTransformation.translationInstance(
                to.getROI().getCentroidX() - spot.x, to.getROI().getCentroidY() - spot.y)));
        arrivedAt = new Coordinate(viewer.getCenterPixelX(), viewer.getCenterPixelY());
        jobs.say(Strings.format(fit.isEmpty() ? "cuts.noFit" : fit.get().getDeterminant() < 0 ? "cuts.mirrored"
                : "cuts.aligned", to.getDisplayedName(), place + 1, cuts.size()));
    }

    private void give(PathObject focus, String className) {
        if (className == null) {
            Review.reopen(qupath.getImageData(), focus);
        } else if (className.equals(Table.TUMOR)) {
            Review.confirm(qupath.getImageData(), focus);
        } else {
            Review.reject(qupath.getImageData(), focus, className);
        }
    }

    private void show(PathObject focus) {
        Viewing.select(qupath.getViewer(), List.of(focus));
        Viewing.zoom(qupath.getViewer(), List.of(focus));
        qupath.getViewer().getView().requestFocus();
    }

    private Optional<Focus> selected(List<Focus> foci) {
        return foci.stream().filter(focus -> focus.object() == qupath.getViewer().getSelectedObject()).findFirst();
    }

    private static Stream<Focus> open(List<Focus> foci) {
        return foci.stream().filter(focus -> focus.verdict() == null);
    }

    private List<Focus> foci() {
        return inventory().map(Focus::all).orElse(List.of());
    }

    private Optional<Inventory> inventory() {
        return Optional.ofNullable(qupath.getViewer().getHierarchy()).map(hierarchy -> {
            synchronized (hierarchy) {
                return Inventory.of(hierarchy);
            }
        });
    }
}
