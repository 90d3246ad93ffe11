package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.LineString;
import org.locationtech.jts.geom.MultiPolygon;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.sections.PenMarks;
import qupath.ext.sectio.client.sections.Splitting;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.geom.Point2;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathAnnotationObject;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjectTools;
import qupath.lib.objects.PathObjects;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.roi.GeometryTools;

/** Merges, splits and renumbers sections. Each edit is one step of Undo, and changes nothing if it is refused. */
public final class SectionEdits {
    private static final Set<String> INHERITED = Set.of(Tags.KIND, Tags.TUMOR_MODEL, Tags.CUT_OFF, Tags.NOT_SCORED);

    private final ImageData<BufferedImage> imageData;
    private final PathObjectHierarchy hierarchy;

    public SectionEdits(ImageData<BufferedImage> imageData) {
        this.imageData = imageData;
        hierarchy = imageData.getHierarchy();
        Measuring.pixelSize(imageData);
    }

    /** Unites the sections among these objects. The one with the lowest number takes in the others. */
    public PathObject merge(Collection<? extends PathObject> objects) {
        synchronized (hierarchy) {
            Inventory inventory = Inventory.of(hierarchy);
            List<PathObject> sections = inventory.sections().stream().filter(objects::contains).toList();
            if (sections.size() < 2) {
                throw new SectioException(Kind.INVALID_INPUT, "Select two or more sections to merge.");
            }
            PathObject merged = sections.getFirst();
            Geometry outline = Annotations.union(sections);
            Measuring.update(imageData);
            String penLabel = Table.label(Table.PEN_AREA);
            double penMm2 = sections.stream().mapToDouble(each -> each.getMeasurementList().get(penLabel)).sum();
            double depth = new PenMarks(Annotations.union(inventory.marks(Table.PEN)), Measuring.pixelSize(imageData))
                    .depth(outline, penMm2);
            for (PathObject other : sections.subList(1, sections.size())) {
                inheritNotes(merged, other);
                inheritScoring(merged, other);
                Stream.of(other.getChildObjectsAsArray()).filter(child -> !isAbove(child, merged))
                        .forEach(merged::addChildObject);
            }
            Annotations.remove(hierarchy, sections.subList(1, sections.size()));
            reshape(merged, outline);
            Tags.put(merged, Tags.PEN_DEPTH, Double.toString(depth));
            renumber();
            return merged;
        }
    }

    /** Divides the section that a line annotation runs furthest across, and removes the line. */
    public List<PathObject> split(PathObject line) {
        if (line == null || !line.isAnnotation() || !line.getROI().isLine() || line.getROI().isEmpty()) {
            throw new SectioException(Kind.INVALID_INPUT,
                    "Draw a line across the section with the Line or Polyline tool, and leave it selected.");
        }
        LineString path = GeometryTools.createLineString(line.getROI().getAllPoints().toArray(Point2[]::new));
        synchronized (hierarchy) {
            Inventory inventory = Inventory.of(hierarchy);
            Optional<PathObject> crossed = inventory.sections().stream().max(Comparator.comparingDouble(
                    each -> Splitting.lengthAcross(Annotations.geometry(each), path)))
                    .filter(each -> Splitting.lengthAcross(Annotations.geometry(each), path) > 0);
            List<MultiPolygon> sides = crossed.map(each -> Splitting.split(Annotations.geometry(each), path))
                    .orElse(List.of());
            if (sides.isEmpty()) {
                throw new SectioException(Kind.INVALID_INPUT, "The line does not divide a section. "
                        + "Start it on the glass on one side, and end it on the glass on the other.");
            }
            Measuring.update(imageData);
            PathObject section = crossed.orElseThrow();
            if (line.getParent() != null) {
                Annotations.remove(hierarchy, List.of(line));
            }
            PathObject second = sibling(section, sides.get(1));
            Stream.of(section.getChildObjectsAsArray()).filter(child ->
                    second.getROI().contains(child.getROI().getCentroidX(), child.getROI().getCentroidY()))
                    .forEach(second::addChildObject);
            reshape(section, sides.get(0));
            renumber();
            return Stream.of(section, second).sorted(Comparator.comparingInt(Tags::number)).toList();
        }
    }

    /** Numbers the sections from 1 in reading order. Names that the user gave stay. */
    public void renumber() {
        synchronized (hierarchy) {
            Numbering.renumberSections(Inventory.of(hierarchy));
            Measuring.update(imageData);
            hierarchy.fireHierarchyChangedEvent(this);
        }
    }

    private static PathObject sibling(PathObject object, Geometry outline) {
        PathObject sibling = PathObjects.createAnnotationObject(
                Annotations.roi(outline, object.getROI().getImagePlane()), object.getPathClass());
        sibling.getMetadata().putAll(object.getMetadata());
        object.getParent().addChildObject(sibling);
        return sibling;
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
        Tags.put(heir, Tags.BARE,
                Double.toString(Tags.decimal(heir, Tags.BARE, 0) + Tags.decimal(other, Tags.BARE, 0)));
        if (Stream.of(heir, other).map(each -> each.getMetadata().get(Tags.TUMOR_MODEL)).filter(Objects::nonNull)
                .distinct().count() > 1) {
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
        if (Tags.isSectios(other) && !other.getMetadata().containsKey(Tags.REVIEWED)) {
            heir.getMetadata().remove(Tags.REVIEWED);
        }
        if (!Tags.hasDefaultName(other)) {
            heir.setName(Tags.hasDefaultName(heir) ? other.getName() : heir.getName() + " + " + other.getName());
        }
        String notes = Stream.of(heir, other).map(each -> ((PathAnnotationObject) each).getDescription())
                .filter(Objects::nonNull).distinct().collect(Collectors.joining("\n"));
        ((PathAnnotationObject) heir).setDescription(notes.isEmpty() ? null : notes);
    }

    private static boolean isAbove(PathObject object, PathObject other) {
        return object == other || PathObjectTools.isAncestor(other, object);
    }
}
