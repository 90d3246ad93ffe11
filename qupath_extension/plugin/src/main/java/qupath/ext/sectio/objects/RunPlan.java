package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.regions.ImagePlane;
import qupath.lib.regions.ImageRegion;
import qupath.lib.roi.GeometryTools;
import qupath.lib.roi.interfaces.ROI;

/**
 * What a run may do to an image's sections.
 *
 * @param replaced Sectio's untouched sections, which make way for new ones
 * @param kept those with the user's work on or in them, or outside the TMA grid, which are scored as they are
 * @param scored those that stay only for their tumor scores, as this run would give none in their place
 * @param avoided areas that stay wholly as they are, and that no new section may overlap
 * @param divided the user's annotations that are to be sections no longer, with new ones inside them
 * @param scope the limits for the server
 * @param checksum the same for two plans if a result for one is right for the other
 */
public record RunPlan(
        Selection selection,
        boolean scoresTumor,
        ImagePlane plane,
        List<PathObject> replaced,
        List<PathObject> kept,
        List<PathObject> scored,
        List<PathObject> avoided,
        List<PathObject> divided,
        Scope scope,
        String checksum) {

    public static RunPlan of(ImageData<BufferedImage> imageData, Selection selection, Options options) {
        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        boolean scoresTumor = !options.tumorModel().isEmpty();
        synchronized (hierarchy) {
            if (Inventory.isSegmented(hierarchy)) {
                Measuring.update(imageData);
            }
            Inventory inventory = Inventory.of(hierarchy);
            var cores = new Cores(hierarchy);
            var replaced = new ArrayList<PathObject>();
            var kept = new ArrayList<PathObject>();
            var scored = new ArrayList<PathObject>();
            var avoided = new ArrayList<PathObject>();
            var divided = new ArrayList<PathObject>();
            for (PathObject section : inventory.sections().stream().filter(selection::reaches).toList()) {
                boolean wouldLoseScores = !scoresTumor && Stored.isScored(section);
                if (selection.divides() && selection.has(section)) {
                    if (wouldLoseScores) {
                        throw new SectioException(Kind.INVALID_INPUT,
                                "This section has tumor scores. Choose tumor scoring, so that its parts get theirs.");
                    }
                    divided.add(section);
                } else if (!selection.covers(section) && cores.of(section).filter(selection::has).isEmpty()) {
                    avoided.add(section);
                } else if (!isReplaceable(section, inventory, hierarchy, selection)
                        || selection.isWholeSlide() && cores.leaveOut(section)) {
                    kept.add(section);
                } else {
                    (wouldLoseScores ? scored : replaced).add(section);
                }
            }
            inventory.all().stream().filter(former -> Tags.wasMadeAs(former, Tags.SECTION)
                    && !inventory.sections().contains(former) && !selection.has(former)
                    && selection.reaches(former)).forEach(avoided::add);
            ImagePlane plane = selection.plane().orElse(planeOf(inventory));
            List<PathObject> fixed = Stream.of(kept, scored, avoided).flatMap(List::stream).toList();
            List<PathObject> excluded = inventory.marks().stream()
                    .filter(mark -> Tags.isUsersWord(mark) && mark.getROI().getImagePlane().equals(plane)).toList();
            var scope = new Scope(selection.isWholeSlide() ? List.of() : List.of(selection.area()),
                    fixed(fixed, inventory, cores), excluded.stream().map(Annotations::geometry).toList(),
                    cores.toSegment(selection), correctedMarks(inventory, hierarchy, selection));
            String checksum = Stream.of(kept, scored, avoided, excluded).map(Tags::checksum).toList() + " "
                    + cores.checksum() + scope.fixed().stream().map(Scope.FixedSection::facts).toList()
                    + Measuring.pixelSize(imageData);
            return new RunPlan(selection, scoresTumor, plane, replaced, kept, scored, avoided, divided, scope,
                    checksum);
        }
    }

    /** Returns the plane of a z-stack or a time series that has the sections. */
    public static ImagePlane planeOf(Inventory inventory) {
        return inventory.sections().stream().findFirst().map(first -> first.getROI().getImagePlane())
                .orElse(ImagePlane.getDefaultPlane());
    }

    /** Returns the sections whose regions and numbers make way for the run's. */
    List<PathObject> redone() {
        return Stream.of(replaced, divided, scoresTumor ? kept : List.<PathObject>of()).flatMap(List::stream).toList();
    }

    /** An import can repeat an object's ID, so the outline is part of this. */
    static String idOf(PathObject section) {
        return section.getID() + "/" + Tags.checksum(List.of(section));
    }

    private static List<Scope.FixedSection> fixed(List<PathObject> sections, Inventory inventory, Cores cores) {
        return sections.stream().map(each ->
                new Scope.FixedSection(idOf(each), inventory.outline(each), Cuts.usersWord(each, cores.nameOf(each))))
                .filter(each -> !each.geometry().isEmpty()).distinct().toList();
    }

    /** What the user erased of a mark must not come back, and the tissue under it must be scored. */
    private static Map<String, Geometry> correctedMarks(
            Inventory inventory, PathObjectHierarchy hierarchy, Selection selection) {
        // After runs inside annotations alone, the marks say nothing of the rest of the slide.
        boolean areWhole = selection.isWholeSlide()
                || hierarchy.getRootObject().getMetadata().containsKey(Tags.OPTIONS);
        return inventory.all().stream().filter(each -> areWhole && Tags.markMadeAs(each) != null)
                .filter(Tags::isUsersWord).map(Tags::markMadeAs).distinct()
                .collect(Collectors.toMap(name -> name, name -> Annotations.union(inventory.marks(name))));
    }

    private static boolean isReplaceable(
            PathObject section, Inventory inventory, PathObjectHierarchy hierarchy, Selection selection) {
        return Tags.isUntouched(section)
                && inventory.regionsOf(section).stream().filter(Tags::isSectios).allMatch(Tags::isUntouched)
                && !holdsUsersObjects(section, hierarchy, selection);
    }

    /** QuPath does not nest what the user draws, so position counts as well. */
    private static boolean holdsUsersObjects(PathObject section, PathObjectHierarchy hierarchy, Selection selection) {
        ROI outline = section.getROI();
        return hierarchy.getAllObjectsForRegion(ImageRegion.createInstance(outline)).stream()
                .filter(object -> !Tags.isSectios(object) && !object.isTMACore() && !selection.has(object))
                .map(PathObject::getROI)
                .anyMatch(roi -> outline.contains(roi.getCentroidX(), roi.getCentroidY())
                        && GeometryTools.roiToEnvelope(outline).covers(GeometryTools.roiToEnvelope(roi)));
    }
}
