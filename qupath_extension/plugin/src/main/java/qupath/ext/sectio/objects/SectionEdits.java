package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.LineString;
import org.locationtech.jts.geom.MultiPolygon;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.sections.PenMarks;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.Splitting;
import qupath.ext.sectio.client.sections.Vocabulary;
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
            double penMm2 = sections.stream().mapToDouble(each -> each.getMeasurementList().get(Vocabulary.PEN_AREA))
                    .sum();
            double depth = new PenMarks(Annotations.union(inventory.pen()), Measuring.pixelSize(imageData))
                    .depth(outline, penMm2);
            List<PathObject> regions = sections.stream().flatMap(each -> inventory.regionsOf(each).stream()).toList();
            for (PathObject other : sections.subList(1, sections.size())) {
                inheritNotes(merged, other);
                Stream.of(other.getChildObjectsAsArray()).filter(child -> !isAbove(child, merged))
                        .forEach(merged::addChildObject);
            }
            regions.stream().filter(region -> !isAbove(region, merged)).forEach(merged::addChildObject);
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
            inventory.regionsOf(section).stream().filter(region -> !isAbove(region, section))
                    .forEach(section::addChildObject);
            for (PathObject child : section.getChildObjectsAsArray()) {
                handOver(child, second, sides);
            }
            reshape(section, sides.get(0));
            renumber();
            return Stream.of(section, second).sorted(Comparator.comparingInt(Tags::number)).toList();
        }
    }

    /** Numbers the sections from 1 in reading order. Names that the user gave stay. */
    public void renumber() {
        synchronized (hierarchy) {
            Numbering.renumber(hierarchy);
            Measuring.update(imageData);
            hierarchy.fireHierarchyChangedEvent(this);
        }
    }

    /** Class regions are cut along with their section, and other children follow their centroid. */
    private static void handOver(PathObject child, PathObject second, List<MultiPolygon> sides) {
        if (Tags.wasMadeAs(child, Annotations.REGION) && Annotations.hasArea(child)) {
            Geometry part = Shapes.intersection(Annotations.geometry(child), sides.get(1));
            Geometry rest = Shapes.minus(Annotations.geometry(child), sides.get(1));
            if (rest.isEmpty()) {
                second.addChildObject(child);
            } else if (!part.isEmpty()) {
                boolean isPrediction = !Tags.isReshaped(child);
                PathObject half = sibling(child, part);
                second.addChildObject(half);
                Stream.of(child.getChildObjectsAsArray()).forEach(each -> handOver(each, half, sides));
                reshape(child, rest);
                if (isPrediction) {
                    List.of(child, half).forEach(each -> Tags.put(each, Tags.AS_MADE, Tags.checksum(List.of(each))));
                }
            }
        } else if (second.getROI().contains(child.getROI().getCentroidX(), child.getROI().getCentroidY())) {
            second.addChildObject(child);
        }
    }

    private static PathObject sibling(PathObject object, Geometry outline) {
        PathObject sibling = PathObjects.createAnnotationObject(
                Annotations.roi(outline, object.getROI().getImagePlane()), object.getPathClass());
        sibling.getMetadata().putAll(object.getMetadata());
        object.getParent().addChildObject(sibling);
        return sibling;
    }

    private static void reshape(PathObject object, Geometry outline) {
        ((PathAnnotationObject) object).setROI(Annotations.roi(outline, object.getROI().getImagePlane()));
    }

    private static void inheritNotes(PathObject heir, PathObject other) {
        other.getMetadata().forEach((key, value) -> {
            if (!key.startsWith(Tags.PREFIX) || key.equals(Tags.TUMOR_MODEL) || key.equals(Vocabulary.KIND_KEY)) {
                heir.getMetadata().putIfAbsent(key, value);
            }
        });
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
