package qupath.ext.sectio.objects;

import com.google.common.collect.MapMaker;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.util.GeometryFixer;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.Table;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjectTools;
import qupath.lib.objects.PathObjects;
import qupath.lib.objects.classes.PathClass;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.objects.hierarchy.events.PathObjectHierarchyListener;
import qupath.lib.regions.ImagePlane;
import qupath.lib.roi.GeometryTools;
import qupath.lib.roi.interfaces.ROI;

/** Converts between Sectio's outlines and QuPath's annotations. */
public final class Annotations {
    /** In pixels. Outlines that share a border overlap by less, from rounding. */
    static final double SLIVER_PX = 4;

    /** QuPath builds a polygon's geometry anew each time, which takes seconds for a long outline. */
    private static final Map<ROI, Geometry> GEOMETRIES = new MapMaker().weakKeys().makeMap();
    private static final Set<PathObjectHierarchy> GUARDED =
            Collections.newSetFromMap(new MapMaker().weakKeys().makeMap());
    private static final PathObjectHierarchyListener LIFTER = event -> {
        if (event.isStructureChangeEvent() && !event.isChanging() && lift(event.getHierarchy())) {
            event.getHierarchy().fireHierarchyChangedEvent(Annotations.class);
        }
    };

    private Annotations() {
    }

    /** Returns an object's area as a valid geometry. */
    public static Geometry geometry(PathObject object) {
        return GEOMETRIES.computeIfAbsent(object.getROI(), roi -> Shapes.clean(roi.getGeometry()));
    }

    static Geometry union(Collection<PathObject> objects) {
        return Shapes.union(objects.stream().map(Annotations::geometry).toList());
    }

    /** Returns whether this is an annotation that encloses something. */
    public static boolean hasArea(PathObject object) {
        return object.isAnnotation() && object.getROI().isArea() && object.getROI().getArea() > 0;
    }

    /** Returns whether two annotations share more than a border. */
    static boolean overlap(PathObject one, PathObject other) {
        return overlap(geometry(one), geometry(other));
    }

    static boolean overlap(Geometry one, Geometry other) {
        return one.getEnvelopeInternal().intersects(other.getEnvelopeInternal())
                && Shapes.intersection(other, one).getArea() > SLIVER_PX;
    }

    /** Returns whether one object holds another's middle. */
    static boolean holds(PathObject outer, PathObject inner) {
        return outer.getROI().contains(inner.getROI().getCentroidX(), inner.getROI().getCentroidY());
    }

    /** Returns a class, in the table's colour unless QuPath already has it. */
    public static PathClass pathClass(String name) {
        // The first colour that a class is given stays, so QuPath's standard classes must exist before ours.
        Objects.requireNonNull(PathClass.StandardPathClasses.TUMOR);
        return PathClass.fromString(name, 0xFF000000 | Table.color(name));
    }

    static PathObject create(Geometry geometry, ImagePlane plane, PathClass pathClass) {
        return PathObjects.createAnnotationObject(roi(geometry, plane), pathClass);
    }

    /**
     * Keeps regions and marks beside the sections from now on, and all of them beside the TMA cores. Resolve hierarchy
     * nests them, and QuPath's cell detection deletes all children of the object that it runs in.
     */
    static void keepOutOfSections(PathObjectHierarchy hierarchy) {
        lift(hierarchy);
        if (GUARDED.add(hierarchy)) {
            hierarchy.addListener(LIFTER);
        }
    }

    private static boolean lift(PathObjectHierarchy hierarchy) {
        Inventory inventory = Inventory.of(hierarchy);
        List<PathObject> nested = inventory.counted().filter(object -> PathObjectTools.getAncestorList(object).stream()
                .anyMatch(above -> above.isTMACore() || isInTheWay(object, above, inventory))).toList();
        nested.forEach(hierarchy.getRootObject()::addChildObject);
        return !nested.isEmpty();
    }

    private static boolean isInTheWay(PathObject object, PathObject above, Inventory inventory) {
        return above.isAnnotation() && inventory.sections().contains(above) && !inventory.sections().contains(object)
                && (Tags.isSectios(object) || Stored.isScored(above) || inventory.marks().contains(object));
    }

    static ROI roi(Geometry geometry, ImagePlane plane) {
        Geometry rounded = GeometryTools.getDefaultFactory().createGeometry(
                geometry.getNumGeometries() == 1 ? geometry.getGeometryN(0) : geometry);
        // Far from the origin, QuPath's floats are coarser than the grid on which the outline was valid.
        return GeometryTools.geometryToROI(rounded.isValid() ? rounded : GeometryFixer.fix(rounded), plane);
    }

    /** Takes objects out, with no event. Their descendants that are not among them move up. */
    static void remove(PathObjectHierarchy hierarchy, Collection<PathObject> objects) {
        // The viewer goes on painting a selected object that is gone.
        objects.stream().filter(hierarchy.getSelectionModel()::isSelected)
                .forEach(hierarchy.getSelectionModel()::deselectObject);
        for (PathObject object : objects) {
            PathObject parent = object.getParent();
            parent.addChildObjects(List.of(object.getChildObjectsAsArray()));
            parent.removeChildObject(object);
        }
    }
}
