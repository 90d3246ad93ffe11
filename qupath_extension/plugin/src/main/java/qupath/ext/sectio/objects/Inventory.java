package qupath.ext.sectio.objects;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.Point;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.Table;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.classes.PathClass;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.regions.ImagePlane;
import qupath.lib.roi.GeometryTools;

/**
 * What an image's annotations are to Sectio, at one moment. The class decides, so that the user can draw what was
 * missed or reclassify a mistake. Position, and never the hierarchy, says what belongs to a section.
 */
public final class Inventory {
    final PathObject root;
    final Cores cores;
    private final List<PathObject> all = new ArrayList<>();
    private final List<PathObject> sections = new ArrayList<>();
    private final List<PathObject> marks = new ArrayList<>();
    private final List<PathObject> regions = new ArrayList<>();
    private final Set<String> known = new LinkedHashSet<>(Table.classes());
    private final Map<PathObject, Optional<PathObject>> homes = new HashMap<>();

    private Inventory(PathObjectHierarchy hierarchy) {
        root = hierarchy.getRootObject();
        cores = new Cores(hierarchy.getTMAGrid());
        // Not getAnnotationObjects, whose cache lags behind until a change is announced.
        root.getDescendantObjects(null).stream().filter(Annotations::hasArea).forEach(all::add);
        for (PathObject object : all) {
            known.addAll(Stored.classes(object));
            // An import has no other record of its model's classes.
            if (Tags.isSectios(object) && !Tags.wasMadeAs(object, Tags.SECTION) && object.getPathClass() != null
                    && !Tags.wasMadeAs(object, Tags.FOCUS)) {
                known.add(Tags.classAsMade(object));
            }
        }
        // A rejected focus has that class, which says nothing of the user's other annotations.
        known.remove(Focus.OTHER);
        for (PathObject object : all) {
            String name = className(object);
            if (Table.TISSUE.equalsIgnoreCase(name)) {
                sections.add(object);
            } else if (known.contains(name)) {
                (Table.isMark(name) ? marks : regions).add(object);
            } else if (Tags.wasMadeAs(object, Tags.REGION) || Tags.wasMadeAs(object, Tags.FOCUS)) {
                regions.add(object);
            }
        }
        sections.sort(Comparator.comparingInt(
                section -> Tags.number(section) == 0 ? Integer.MAX_VALUE : Tags.number(section)));
    }

    public static Inventory of(PathObjectHierarchy hierarchy) {
        synchronized (hierarchy) {
            return new Inventory(hierarchy);
        }
    }

    /** Returns whether Sectio has worked on the image, or its objects were imported into it. */
    public boolean isSegmented() {
        return Tags.has(root, Tags.FORMAT) || all.stream().anyMatch(Tags::isSectios);
    }

    /** Returns the plane of a z-stack or a time series that has the sections. */
    public ImagePlane plane() {
        return sections.isEmpty() ? ImagePlane.getDefaultPlane() : sections.getFirst().getROI().getImagePlane();
    }

    /** Returns the label of each model that the sections name. */
    public List<String> models() {
        return Stream.of(Tags.MODEL, Tags.TUMOR_MODEL)
                .flatMap(key -> Tags.values(sections.isEmpty() ? List.of(root) : sections, key).stream()).toList();
    }

    /** Returns the sections, the marks and the regions. */
    public Stream<PathObject> counted() {
        return Stream.of(sections, marks, regions).flatMap(List::stream);
    }

    /** Returns every annotation that has an area. */
    public List<PathObject> all() {
        return all;
    }

    /** Returns every area of class Tissue, by number, those without one last. */
    public List<PathObject> sections() {
        return sections;
    }

    /** Returns every area that is not usable tissue: Pen*, Blur*, Ignore* and the like, whoever drew it. */
    public List<PathObject> marks() {
        return marks;
    }

    public List<PathObject> marks(String className) {
        return marks.stream().filter(mark -> className(mark).equals(className)).toList();
    }

    /** Returns the foci and tissue classes that Sectio drew, and what the user drew in one of their classes. */
    public List<PathObject> regions() {
        return regions;
    }

    /** Returns the regions that lie mainly in a section. */
    public List<PathObject> regionsOf(PathObject section) {
        return regions.stream().filter(region -> sectionOf(region).orElse(null) == section).toList();
    }

    /** Returns the names of the marks and tissue classes that the table or this image's models have. */
    Set<String> knownClasses() {
        return known;
    }

    /** Returns the class that an object counts as, or "". The user's "Tumor: High" is Tumor, unless a model has it. */
    String className(PathObject object) {
        PathClass pathClass = object.getPathClass();
        if (pathClass == null) {
            return "";
        }
        Stream<String> meanings = Stream.concat(Stream.of(Table.TISSUE), known.stream());
        return known.contains(pathClass.toString()) ? pathClass.toString() : meanings
                .filter(pathClass.getBaseClass().getName()::equalsIgnoreCase).findFirst().orElse(pathClass.toString());
    }

    /** Returns the section that holds most of a region. */
    Optional<PathObject> sectionOf(PathObject region) {
        return homes.computeIfAbsent(region, key -> {
            List<PathObject> near = near(region, sections);
            if (near.size() < 2) {
                return near.stream().findFirst();
            }
            Point inside = Annotations.geometry(region).getInteriorPoint();
            return near.stream().sorted(Tags.PRECEDENCE)
                    .filter(section -> !inside.isEmpty() && section.getROI().contains(inside.getX(), inside.getY()))
                    .findFirst().or(() -> near.stream().filter(section -> Annotations.overlap(section, region))
                            .findFirst());
        });
    }

    /** Returns the sections that the user drew or edited, and that take from this one whatever they cover. */
    List<PathObject> rivals(PathObject section) {
        return near(section, sections).stream()
                .filter(other -> Tags.isRedrawn(other) && Tags.PRECEDENCE.compare(other, section) < 0).toList();
    }

    /** Returns what counts as a section's area, so that tissue in two of them counts once. */
    Geometry outline(PathObject section) {
        return Shapes.minus(Annotations.geometry(section), Annotations.union(rivals(section)));
    }

    /** Returns those of the others, on an object's plane, whose bounds meet its own. */
    static <T extends PathObject> List<T> near(PathObject object, List<T> others) {
        var bounds = GeometryTools.roiToEnvelope(object.getROI());
        return others.stream().filter(other -> other != object
                && other.getROI().getImagePlane().equals(object.getROI().getImagePlane())
                && bounds.intersects(GeometryTools.roiToEnvelope(other.getROI()))).toList();
    }
}
