package qupath.ext.sectio.objects;

import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.Facts;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.regions.ImagePlane;
import qupath.lib.regions.ImageRegion;
import qupath.lib.roi.GeometryTools;

/** What a run may do to an image's sections. */
public final class RunPlan {
    /** Sectio's untouched sections, which make way for new ones. */
    public final List<PathObject> replaced = new ArrayList<>();
    /** Those with the user's work on or in them, or outside the TMA grid, which are scored as they are. */
    public final List<PathObject> kept = new ArrayList<>();
    /** Those that stay only for their tumor scores, as this run would give none in their place. */
    public final List<PathObject> scored = new ArrayList<>();
    /** Areas that stay wholly as they are, and that no new section may overlap. */
    public final List<PathObject> avoided = new ArrayList<>();
    /** The limits for the server. */
    public final Scope scope;
    /** The same for two plans if a result for one is right for the other. */
    public final String checksum;
    /** The user's annotations that are to be sections no longer, with new ones inside them. */
    final List<PathObject> divided = new ArrayList<>();
    final Selection selection;
    final Options options;
    final ImagePlane plane;
    final Inventory inventory;

    public RunPlan(ImageData<?> imageData, Selection selection, Options options) {
        this.selection = selection;
        this.options = options;
        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        synchronized (hierarchy) {
            Measuring.updateIfSegmented(imageData);
            inventory = Inventory.of(hierarchy);
            plane = selection.planeIn(hierarchy);
            inventory.sections().stream().filter(selection::reaches).forEach(each -> fate(each, hierarchy).add(each));
            inventory.all().stream().filter(former -> Tags.wasMadeAs(former, Tags.SECTION)
                    && !inventory.sections().contains(former) && !selection.has(former)
                    && selection.reaches(former)).forEach(avoided::add);
            List<PathObject> excluded = inventory.marks().stream()
                    .filter(mark -> Tags.isUsersWord(mark) && mark.getROI().getImagePlane().equals(plane)).toList();
            scope = new Scope(selection.isWholeSlide() ? List.of() : List.of(selection.area()),
                    fixed(Stream.of(kept, scored, avoided).flatMap(List::stream), inventory,
                            each -> Cuts.usersWord(each, inventory.cores.nameOf(each))),
                    excluded.stream().map(Annotations::geometry).toList(), inventory.cores.toSegment(selection),
                    correctedMarks());
            checksum = Stream.of(kept, scored, avoided, excluded).map(Tags::checksum).toList() + " "
                    + inventory.cores.checksum() + scope.fixed().stream().map(Scope.FixedSection::facts).toList()
                    + Measuring.pixelSize(imageData);
        }
    }

    /** Returns the sections whose regions and numbers make way for the run's. */
    Set<PathObject> redone() {
        return Sets.newHashSet(Iterables.concat(replaced, divided, options.scoresTumor() ? kept : List.of()));
    }

    /** Returns outlines for the server to keep as they are. They come back under the keys of {@link #byId}. */
    static List<Scope.FixedSection> fixed(
            Stream<PathObject> sections, Inventory inventory, Function<PathObject, Facts> facts) {
        return sections.map(each -> new Scope.FixedSection(idOf(each), inventory.outline(each), facts.apply(each)))
                .filter(each -> !each.geometry().isEmpty()).distinct().toList();
    }

    static Map<String, PathObject> byId(Inventory inventory) {
        return inventory.sections().stream().collect(Collectors.toMap(RunPlan::idOf, each -> each, (one, twin) -> one));
    }

    /** An import can repeat an object's ID, so the outline is part of this. */
    private static String idOf(PathObject section) {
        return section.getID() + "/" + Tags.checksum(List.of(section));
    }

    private List<PathObject> fate(PathObject section, PathObjectHierarchy hierarchy) {
        boolean wouldLoseScores = !options.scoresTumor() && Stored.isScored(section);
        if (selection.divides() && selection.has(section)) {
            if (wouldLoseScores) {
                throw new SectioException(
                        "This section has tumor scores. Choose tumor scoring, so that its parts get theirs.");
            }
            return divided;
        }
        if (!selection.covers(section) && inventory.cores.of(section).filter(selection::has).isEmpty()) {
            return avoided;
        }
        boolean hasWork = !Tags.isUntouched(section) || holdsUsersObjects(section, hierarchy)
                || !inventory.regionsOf(section).stream().filter(Tags::isSectios).allMatch(Tags::isUntouched);
        return hasWork || selection.isWholeSlide() && inventory.cores.leaveOut(section) ? kept
                : wouldLoseScores ? scored : replaced;
    }

    /** What the user erased of a mark must not come back, and the tissue under it must be scored. */
    private Map<String, Geometry> correctedMarks() {
        // After runs inside annotations alone, the marks say nothing of the rest of the slide.
        boolean areWhole = selection.isWholeSlide() || Tags.has(inventory.root, Tags.OPTIONS);
        return inventory.all().stream().filter(each -> areWhole && Tags.markMadeAs(each) != null)
                .filter(Tags::isUsersWord).map(Tags::markMadeAs).distinct()
                .collect(Collectors.toMap(name -> name, name -> Annotations.union(inventory.marks(name))));
    }

    /** QuPath does not nest what the user draws, so position counts as well. */
    private boolean holdsUsersObjects(PathObject section, PathObjectHierarchy hierarchy) {
        var bounds = GeometryTools.roiToEnvelope(section.getROI());
        return hierarchy.getAllObjectsForRegion(ImageRegion.createInstance(section.getROI())).stream()
                .filter(object -> !Tags.isSectios(object) && !object.isTMACore() && !selection.has(object))
                .anyMatch(object -> Annotations.holds(section, object)
                        && bounds.covers(GeometryTools.roiToEnvelope(object.getROI())));
    }
}
