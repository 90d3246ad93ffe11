package qupath.ext.sectio.objects;

import java.util.Collection;
import java.util.List;
import java.util.Objects;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.util.GeometryFixer;
import qupath.ext.sectio.client.Outline;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;
import qupath.lib.objects.classes.PathClass;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.regions.ImagePlane;
import qupath.lib.roi.GeometryTools;
import qupath.lib.roi.interfaces.ROI;

/** Converts between Sectio's outlines and QuPath's annotations. */
public final class Annotations {
    static final String SECTION = "section";
    static final String PEN = "pen";
    static final String REGION = "region";

    private Annotations() {
    }

    /** Returns an object's area as a valid geometry. */
    public static Geometry geometry(PathObject object) {
        return Shapes.clean(object.getROI().getGeometry());
    }

    static Geometry union(Collection<PathObject> objects) {
        return Shapes.union(objects.stream().map(Annotations::geometry).toList());
    }

    /** Returns whether this is an annotation that encloses something. */
    public static boolean hasArea(PathObject object) {
        return object.isAnnotation() && object.getROI().isArea() && object.getROI().getArea() > 0;
    }

    /** Creates an object that the next run may replace, unless the user touches it. */
    static PathObject predicted(String kind, Outline outline, Geometry geometry, ImagePlane plane) {
        // The first colour that a class is given stays, so QuPath's standard classes must exist before ours.
        Objects.requireNonNull(PathClass.StandardPathClasses.TUMOR);
        PathClass pathClass = PathClass.fromString(outline.className(), 0xFF000000 | outline.color());
        PathObject object = PathObjects.createAnnotationObject(roi(geometry, plane), pathClass);
        Tags.put(object, Vocabulary.KIND_KEY, kind);
        Tags.put(object, Tags.AS_MADE, Tags.checksum(List.of(object)));
        return object;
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
