package qupath.ext.sectio.objects;

import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.classes.PathClassTools;

/** Settles which class holds where annotations overlap: the user's drawing, then corrections, then predictions. */
final class ClassAreas {
    private ClassAreas() {
    }

    /** Returns each class's area. Unclassified and ignored annotations take their area from the others. */
    static Map<String, Geometry> of(List<PathObject> annotations) {
        var byClass = new LinkedHashMap<String, Geometry>();
        Geometry claimed = Shapes.union(List.of());
        Comparator<PathObject> precedence = Comparator.comparing(Tags::isSectios)
                .thenComparing(object -> !Tags.isReshaped(object))
                .thenComparingDouble(object -> object.getROI().getArea());
        for (PathObject annotation : annotations.stream().sorted(precedence).toList()) {
            Geometry own = Shapes.minus(Annotations.geometry(annotation), claimed);
            if (Tags.isReshaped(annotation)) {
                claimed = Shapes.union(List.of(claimed, own));
            }
            if (isClassified(annotation) && !own.isEmpty()) {
                byClass.merge(annotation.getClassification(), own, (some, more) -> Shapes.union(List.of(some, more)));
            }
        }
        return byClass;
    }

    static boolean isClassified(PathObject annotation) {
        return annotation.getPathClass() != null && !PathClassTools.isIgnoredClass(annotation.getPathClass());
    }
}
