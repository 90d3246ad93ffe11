package qupath.ext.sectio.objects;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.regions.ImagePlane;

/**
 * The part of a slide that a run covers, as it was when the run began.
 *
 * @param ids those of the selected annotations and cores; none for the whole slide
 * @param divides whether a selected section is to be divided into new ones, and not kept
 */
public record Selection(Set<UUID> ids, Geometry area, Optional<ImagePlane> plane, boolean divides) {
    public static final Selection WHOLE_SLIDE =
            new Selection(Set.of(), Shapes.union(List.of()), Optional.empty(), false);
    private static final double NEGLIGIBLE_SHARE = 1e-3;

    /** Takes the TMA cores and the annotations that have an area, and refuses a selection without one. */
    public static Selection of(Collection<? extends PathObject> objects) {
        List<PathObject> areas = objects.stream().filter(each -> each.isTMACore() || Annotations.hasArea(each))
                .map(PathObject.class::cast).toList();
        if (areas.isEmpty()) {
            throw new SectioException(
                    "No TMA core and no annotation with an area is selected. Select one, or segment the whole slide.");
        }
        return new Selection(areas.stream().map(PathObject::getID).collect(Collectors.toSet()),
                Annotations.union(areas), Optional.of(areas.getFirst().getROI().getImagePlane()), false);
    }

    public static Selection dividing(PathObject section) {
        Selection inside = of(Stream.ofNullable(section).toList());
        return new Selection(inside.ids, inside.area, inside.plane, true);
    }

    /** Returns the plane to segment: the selection's, or else that of the sections. */
    public ImagePlane planeIn(PathObjectHierarchy hierarchy) {
        return plane.orElseGet(() -> Inventory.of(hierarchy).plane());
    }

    public boolean isWholeSlide() {
        return ids.isEmpty();
    }

    boolean has(PathObject object) {
        return ids.contains(object.getID());
    }

    boolean covers(PathObject object) {
        return isWholeSlide() || Shapes.minus(Annotations.geometry(object), area).getArea()
                <= NEGLIGIBLE_SHARE * object.getROI().getArea();
    }

    boolean reaches(PathObject object) {
        return isWholeSlide() || area.intersects(Annotations.geometry(object));
    }
}
