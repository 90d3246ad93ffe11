package qupath.ext.sectio.objects;

import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.LineString;
import org.locationtech.jts.geom.MultiPolygon;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.PenMarks;
import qupath.ext.sectio.client.sections.Splitting;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.geom.Point2;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathAnnotationObject;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjectTools;
import qupath.lib.roi.GeometryTools;

/** Merges and splits sections, so that nothing of the user's is lost. The caller holds the lock, and measures after. */
public final class SectionEdits {
    private static final Set<String> INHERITED = Set.of(Tags.KIND, Tags.TUMOR_MODEL, Tags.CUT_OFF, Tags.NOT_SCORED);

    private SectionEdits() {
    }

    /** Unites the sections among these objects. The one with the lowest number takes in the others. */
    public static PathObject merge(ImageData<?> imageData, Collection<? extends PathObject> objects) {
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        List<PathObject> sections = inventory.sections().stream().filter(objects::contains).toList();
        if (sections.size() < 2) {
            throw new SectioException("Select two or more sections to merge.");
        }
        PathObject merged = sections.getFirst();
        Geometry outline = Annotations.union(sections);
        Measuring.update(imageData);
        String penLabel = Table.label(Table.PEN_AREA);
        double depth = new PenMarks(Annotations.union(inventory.marks(Table.PEN)), Measuring.pixelSize(imageData))
                .depth(outline, sections.stream().mapToDouble(each -> each.getMeasurementList().get(penLabel)).sum());
        for (PathObject other : sections.subList(1, sections.size())) {
            inheritNotes(merged, other);
            inheritScoring(merged, other);
            Stream.of(other.getChildObjectsAsArray())
                    .filter(child -> child != merged && !PathObjectTools.isAncestor(merged, child))
                    .forEach(merged::addChildObject);
        }
        Annotations.remove(imageData.getHierarchy(), sections.subList(1, sections.size()));
        reshape(merged, outline);
        Tags.put(merged, Tags.PEN_DEPTH, depth);
        Numbering.renumberSections(imageData);
        return merged;
    }

    /** Divides the section that a line annotation runs furthest across, and removes the line. */
    public static List<PathObject> split(ImageData<?> imageData, PathObject line) {
        if (line == null || !line.isAnnotation() || !line.getROI().isLine() || line.getROI().isEmpty()) {
            throw new SectioException(
                    "Draw a line across the section with the Line or Polyline tool, and leave it selected.");
        }
        LineString path = GeometryTools.createLineString(line.getROI().getAllPoints().toArray(Point2[]::new));
        ToDoubleFunction<PathObject> across = each -> Splitting.lengthAcross(Annotations.geometry(each), path);
        PathObject section = Inventory.of(imageData.getHierarchy()).sections().stream()
                .max(Comparator.comparingDouble(across)).filter(each -> across.applyAsDouble(each) > 0).orElse(null);
        List<MultiPolygon> sides = section == null ? List.of() : Splitting.split(Annotations.geometry(section), path);
        if (sides.isEmpty()) {
            throw new SectioException("The line does not divide a section. "
                    + "Start it on the glass on one side, and end it on the glass on the other.");
        }
        Measuring.update(imageData);
        Annotations.remove(imageData.getHierarchy(), line.getParent() == null ? List.of() : List.of(line));
        PathObject second = Annotations.create(sides.get(1), section.getROI().getImagePlane(), section.getPathClass());
        second.getMetadata().putAll(section.getMetadata());
        section.getParent().addChildObject(second);
        Stream.of(section.getChildObjectsAsArray()).filter(child -> Annotations.holds(second, child))
                .forEach(second::addChildObject);
        reshape(section, sides.get(0));
        // Only the larger side can still be the cut, or the core, that the whole was.
        PathObject smaller = sides.get(0).getArea() < sides.get(1).getArea() ? section : second;
        Cuts.forget(smaller);
        Cores.setName(smaller, "");
        Numbering.renumberSections(imageData);
        return Stream.of(section, second).sorted(Comparator.comparingInt(Tags::number)).toList();
    }

    /** QuPath clears the measurements of an annotation that is given a new outline, the user's too. */
    private static void reshape(PathObject section, Geometry outline) {
        Map<String, Double> own = usersMeasurements(section);
        ((PathAnnotationObject) section).setROI(Annotations.roi(outline, section.getROI().getImagePlane()));
        own.forEach(section.getMeasurementList()::put);
    }

    private static Map<String, Double> usersMeasurements(PathObject section) {
        var own = new LinkedHashMap<String, Double>();
        section.getMeasurements().forEach((name, value) -> own.put(name, value.doubleValue()));
        own.keySet().removeAll(Stored.labels(section, Level.SECTION));
        return own;
    }

    /** A part that the model could not score, or that another model scored, leaves the whole without a score. */
    private static void inheritScoring(PathObject heir, PathObject other) {
        Stored.setClasses(heir, Stream.of(heir, other).flatMap(each -> Stored.classes(each).stream()).toList());
        Tags.put(heir, Tags.BARE, Tags.decimal(heir, Tags.BARE, 0) + Tags.decimal(other, Tags.BARE, 0));
        if (Tags.values(List.of(heir, other), Tags.TUMOR_MODEL).size() > 1) {
            Tags.put(heir, Tags.NOT_SCORED, Measuring.MIXED_MODELS);
        }
    }

    private static void inheritNotes(PathObject heir, PathObject other) {
        other.getMetadata().forEach((key, value) -> {
            if (!key.startsWith(Tags.PREFIX) || INHERITED.contains(key)) {
                heir.getMetadata().putIfAbsent(key, value);
            }
        });
        var measurements = heir.getMeasurementList();
        usersMeasurements(other).forEach((name, value) -> measurements.put(
                measurements.containsKey(name) ? name + " (" + other.getDisplayedName() + ")" : name, value));
        if (Tags.isSectios(other) && !Tags.has(other, Tags.REVIEWED)) {
            heir.getMetadata().remove(Tags.REVIEWED);
        }
        if (!Tags.hasDefaultName(other)) {
            heir.setName(Tags.hasDefaultName(heir) ? other.getName() : heir.getName() + " + " + other.getName());
        }
        String notes = Stream.of(heir, other).map(each -> ((PathAnnotationObject) each).getDescription())
                .filter(Objects::nonNull).distinct().collect(Collectors.joining("\n"));
        ((PathAnnotationObject) heir).setDescription(notes.isEmpty() ? null : notes);
    }
}
