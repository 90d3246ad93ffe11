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
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.LineString;
import org.locationtech.jts.geom.MultiPolygon;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.sections.Facts;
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

/** Merges, splits, renumbers and groups sections. An edit that is refused changes nothing. */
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
            // Only the larger side can still be the cut, or the core, that the whole was.
            PathObject smaller = sides.get(0).getArea() < sides.get(1).getArea() ? section : second;
            Cuts.forget(smaller);
            Cores.setName(smaller, "");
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

    public void join(Collection<? extends PathObject> objects) {
        regroup(objects, count -> count > 1, "Select two or more cuts through one piece of tissue.", Cuts::join);
    }

    public void part(Collection<? extends PathObject> objects) {
        regroup(objects, count -> count > 0, "Select the sections that do not belong to their piece.", Cuts::part);
    }

    public void chooseBest(Collection<? extends PathObject> objects) {
        regroup(objects, count -> count == 1, "Select one section, the best cut of its piece.",
                (chosen, sections) -> Cuts.chooseBest(chosen.getFirst(), sections));
    }

    /** Makes QuPath's TMA grid from the one that Sectio found. */
    public void makeGrid() {
        synchronized (hierarchy) {
            Cores.makeGrid(imageData);
            Measuring.update(imageData);
        }
    }

    /** Fits the cuts of each piece on to its best anew, and changes nothing else. It is no step of Undo. */
    public void align(Function<Scope, SlideResult> server) {
        Scope asked = piecesAsTheyAre();
        SlideResult result = asked.fixed().isEmpty() ? null : server.apply(asked);
        synchronized (hierarchy) {
            if (result != null && asked.equals(piecesAsTheyAre())) {
                for (PathObject section : Inventory.of(hierarchy).sections()) {
                    result.sections().stream().filter(each -> each.fixedId().orElse("").equals(RunPlan.idOf(section)))
                            .forEach(each -> Cuts.recordFit(section, each.facts()));
                }
                imageData.setChanged(true);
            }
        }
    }

    private Scope piecesAsTheyAre() {
        synchronized (hierarchy) {
            Measuring.update(imageData);
            Inventory inventory = Inventory.of(hierarchy);
            List<Scope.FixedSection> cuts = inventory.sections().stream()
                    .filter(each -> Cuts.of(each, inventory.sections()).size() > 1)
                    .filter(each -> !inventory.outline(each).isEmpty())
                    .map(each -> new Scope.FixedSection(RunPlan.idOf(each), inventory.outline(each),
                            new Facts("", Cuts.piece(each), Tags.is(each, Tags.BEST), List.of(), "", false, false)))
                    .toList();
            return new Scope(cuts.stream().map(Scope.FixedSection::geometry).toList(), cuts);
        }
    }

    private void regroup(Collection<? extends PathObject> objects, IntPredicate isRightCount, String advice,
            BiConsumer<List<PathObject>, List<PathObject>> edit) {
        synchronized (hierarchy) {
            List<PathObject> sections = Inventory.of(hierarchy).sections();
            List<PathObject> chosen = sections.stream().filter(objects::contains).toList();
            if (!isRightCount.test(chosen.size())) {
                throw new SectioException(Kind.INVALID_INPUT, advice);
            }
            if (Measuring.update(imageData).microarray()) {
                throw new SectioException(Kind.INVALID_INPUT, "The cores of a tissue microarray are no serial cuts.");
            }
            edit.accept(chosen, sections);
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
