package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Scope;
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
 * @param kept those with the user's work on or in them, which are scored as they are
 * @param avoided areas that stay wholly as they are, and that no new section may overlap
 * @param checksum the same for two plans if a result for one is right for the other
 */
public record RunPlan(
        Selection selection,
        ImagePlane plane,
        List<PathObject> replaced,
        List<PathObject> kept,
        List<PathObject> avoided,
        String checksum) {

    public static RunPlan of(ImageData<BufferedImage> imageData, Selection selection) {
        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        synchronized (hierarchy) {
            Inventory inventory = Inventory.of(hierarchy);
            var replaced = new ArrayList<PathObject>();
            var kept = new ArrayList<PathObject>();
            var avoided = new ArrayList<PathObject>();
            for (PathObject section : inventory.sections().stream().filter(selection::reaches).toList()) {
                if (!selection.covers(section)) {
                    avoided.add(section);
                } else {
                    (isReplaceable(section, inventory, hierarchy, selection) ? replaced : kept).add(section);
                }
            }
            Stream.concat(inventory.setAside().stream(), inventory.pen().stream())
                    .filter(former -> Tags.wasMadeAs(former, Annotations.SECTION) && selection.reaches(former))
                    .forEach(avoided::add);
            ImagePlane plane = selection.plane()
                    .or(() -> inventory.sections().stream().findFirst().map(first -> first.getROI().getImagePlane()))
                    .orElse(ImagePlane.getDefaultPlane());
            String checksum = Tags.checksum(kept) + " " + Tags.checksum(avoided) + " " + Measuring.pixelSize(imageData);
            return new RunPlan(selection, plane, replaced, kept, avoided, checksum);
        }
    }

    /** Returns the limits for the server. */
    public Scope scope() {
        List<PathObject> fixed = Stream.concat(kept.stream(), avoided.stream()).toList();
        return new Scope(selection.isWholeSlide() ? List.of() : List.of(selection.area()),
                fixed.stream().map(each -> new Scope.FixedSection(idOf(each), Annotations.geometry(each)))
                        .distinct().toList());
    }

    /** An import can repeat an object's ID, so the outline is part of this. */
    static String idOf(PathObject section) {
        return section.getID() + "/" + Tags.checksum(List.of(section));
    }

    private static boolean isReplaceable(
            PathObject section, Inventory inventory, PathObjectHierarchy hierarchy, Selection selection) {
        return Tags.isUntouched(section) && inventory.regionsOf(section).stream().allMatch(Tags::isUntouched)
                && !holdsUsersObjects(section, hierarchy, selection);
    }

    /** QuPath does not nest what the user draws, so position counts as well. */
    private static boolean holdsUsersObjects(PathObject section, PathObjectHierarchy hierarchy, Selection selection) {
        ROI outline = section.getROI();
        return hierarchy.getAllObjectsForRegion(ImageRegion.createInstance(outline)).stream()
                .filter(object -> !Tags.isSectios(object) && !selection.ids().contains(object.getID()))
                .map(PathObject::getROI)
                .anyMatch(roi -> outline.contains(roi.getCentroidX(), roi.getCentroidY())
                        && GeometryTools.roiToEnvelope(outline).covers(GeometryTools.roiToEnvelope(roi)));
    }
}
