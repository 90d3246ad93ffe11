package qupath.ext.sectio.ui;

import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import javafx.collections.FXCollections;
import javafx.collections.ObservableList;
import javafx.scene.control.ContextMenu;
import javafx.scene.control.MenuItem;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.geom.util.AffineTransformation;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.objects.PathObject;

/** The way through a slide's foci and cuts. It reads the hierarchy, as keys come faster than the pane follows. */
final class Reviewing {
    /** A focus as it was before a verdict. Its class is null if it had none. */
    private record Earlier(UUID focus, String verdictsClass) {
    }

    /** QuPath's own Undo is off once cells are detected, so verdicts have theirs. */
    final ObservableList<Earlier> history = FXCollections.observableArrayList();
    private final LiveImage live;
    private final Jobs jobs;
    /** Where the last step to a cut led, or null. */
    private Coordinate arrivedAt;

    Reviewing(LiveImage live, Jobs jobs) {
        this.live = live;
        this.jobs = jobs;
        live.qupath.imageDataProperty().subscribe((before, now) -> {
            history.clear();
            if (arrivedAt != null) {
                arrivedAt = null;
                live.qupath.getViewer().setRotation(0);
            }
        });
    }

    void mostSuspicious() {
        Focus.mostSuspicious(foci()).map(Focus::object).ifPresent(this::show);
    }

    /** With no focus selected, it takes up at the first that has no verdict. */
    void step(int direction) {
        List<Focus> foci = foci();
        jobs.say(foci.isEmpty() ? Strings.get("focus.none") : "");
        selected(foci).map(focus -> foci.get(Math.floorMod(foci.indexOf(focus) + direction, foci.size())))
                .or(() -> Stream.concat(open(foci), foci.stream()).findFirst())
                .map(Focus::object).ifPresent(this::show);
    }

    /** Confirms the selected focus as Tumor or rejects it as another class, and goes on to one that has no verdict. */
    void judge(String className) {
        selected(foci()).ifPresentOrElse(focus -> jobs.now(() -> {
            var earlier = new Earlier(focus.object().getID(), focus.verdict() == null ? null
                    : Objects.requireNonNullElse(focus.object().getClassification(), Focus.OTHER));
            Focus.judge(live.qupath.getImageData(), focus.object(), className);
            history.add(earlier);
            List<Focus> foci = foci();
            Stream.concat(open(foci).filter(other -> other.number() > focus.number()), open(foci)).findFirst()
                    .map(Focus::object).ifPresent(this::show);
            jobs.say(Strings.get(className.equals(Table.TUMOR) ? "focus.wasConfirmed" : "focus.wasRejected",
                    focus.object().getDisplayedName(), className, open(foci).count()));
        }), () -> jobs.say(Strings.get("focus.noneSelected")));
        live.focusViewer();
    }

    /** Returns a command for each class that the selected focus can be rejected as. */
    MenuItem[] rejections() {
        return live.state.get().measures().stream().flatMap(measures -> measures.sections().stream())
                .flatMap(section -> section.measures().classAreasMm2().keySet().stream()).distinct()
                .filter(name -> !name.equals(Table.TUMOR)).map(name -> Controls.item(name, () -> judge(name)))
                .toArray(MenuItem[]::new);
    }

    void rejectAs() {
        var view = live.qupath.getViewer().getView();
        var bounds = view.localToScreen(view.getLayoutBounds());
        new ContextMenu(rejections()).show(view.getScene().getWindow(), bounds.getMinX(), bounds.getMinY());
    }

    void undo() {
        if (history.isEmpty()) {
            jobs.say(Strings.get("focus.undo.nothing"));
            return;
        }
        Earlier earlier = history.removeLast();
        live.inventory().all().stream().filter(each -> each.getID().equals(earlier.focus)).findFirst()
                .ifPresentOrElse(focus -> jobs.now(() -> {
                    // Tumor that the user drew is no focus while it has another class.
                    if (!Tags.isSectios(focus)) {
                        focus.setClassification(earlier.verdictsClass);
                    }
                    Focus.judge(live.qupath.getImageData(), focus, earlier.verdictsClass);
                    show(focus);
                }), this::undo);
    }

    /** Goes from the middle of the view to the same spot on the next cut through that piece, lying the same way. */
    void nextCut() {
        QuPathViewer viewer = live.qupath.getViewer();
        var spot = new Coordinate(viewer.getCenterPixelX(), viewer.getCenterPixelY());
        var point = new GeometryFactory().createPoint(spot.copy());
        List<PathObject> sections = live.inventory().sections();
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
        AffineTransformation map = fit.orElseGet(() -> AffineTransformation.translationInstance(
                to.getROI().getCentroidX() - spot.x, to.getROI().getCentroidY() - spot.y));
        // What was up stays up. A round of all cuts ends level again, but for rounding.
        var above = new Coordinate(spot.x - Math.sin(viewer.getRotation()), spot.y - Math.cos(viewer.getRotation()));
        map.transform(spot, spot);
        map.transform(above, above);
        double rotation = Math.atan2(spot.x - above.x, spot.y - above.y);
        live.select(List.of(to));
        viewer.setRotation(Math.abs(rotation) < 1e-4 ? 0 : rotation);
        viewer.setCenterPixelLocation(spot.x, spot.y);
        live.mirrored.set(live.mirrored.get() != map.getDeterminant() < 0);
        arrivedAt = spot;
        jobs.say(Strings.get(fit.isEmpty() ? "cuts.noFit" : live.mirrored.get() ? "cuts.mirrored" : "cuts.aligned",
                to.getDisplayedName(), place + 1, cuts.size()));
    }

    Optional<Focus> selected(List<Focus> foci) {
        return foci.stream().filter(focus -> focus.object() == live.qupath.getViewer().getSelectedObject()).findFirst();
    }

    private void show(PathObject focus) {
        live.select(List.of(focus));
        live.zoom();
        live.focusViewer();
    }

    private static Stream<Focus> open(List<Focus> foci) {
        return foci.stream().filter(focus -> focus.verdict() == null);
    }

    private List<Focus> foci() {
        return Focus.all(live.inventory());
    }
}
