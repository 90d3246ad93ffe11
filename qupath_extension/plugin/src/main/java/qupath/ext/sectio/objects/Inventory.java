package qupath.ext.sectio.objects;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/**
 * What an image's annotations are to Sectio, at one moment. The class decides, so that the user can draw a missed
 * section or reclassify a mistake.
 *
 * @param sections every area of class Tissue, by number, those without one last
 * @param pen every area of class Pen*
 * @param regions the tissue classes that Sectio drew
 * @param setAside Sectio's sections and pen marks that the user gave another class
 * @param others the user's own areas
 */
public record Inventory(
        List<PathObject> sections,
        List<PathObject> pen,
        List<PathObject> regions,
        List<PathObject> setAside,
        List<PathObject> others) {

    public static Inventory of(PathObjectHierarchy hierarchy) {
        var found = new Inventory(
                new ArrayList<>(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        // Not getAnnotationObjects, whose cache lags behind until a change is announced.
        found.collect(hierarchy.getRootObject());
        found.sections.sort(Comparator.comparingInt(
                section -> Tags.number(section) == 0 ? Integer.MAX_VALUE : Tags.number(section)));
        return found;
    }

    /** Returns whether Sectio has worked on an image, or its objects were imported into it. */
    public static boolean isSegmented(PathObjectHierarchy hierarchy) {
        return hierarchy.getRootObject().getMetadata().containsKey(Tags.FORMAT)
                || of(hierarchy).all().anyMatch(Tags::isSectios);
    }

    /** Returns a section's class regions. QuPath unnests them when the section is edited, so numbers count too. */
    public List<PathObject> regionsOf(PathObject section) {
        int number = Tags.number(section);
        return regions.stream().filter(region -> region.getParent() == section
                || number != 0 && Tags.number(region) == number && !sections.contains(region.getParent())).toList();
    }

    Stream<PathObject> all() {
        return Stream.of(sections, pen, regions, setAside, others).flatMap(List::stream);
    }

    private void collect(PathObject parent) {
        for (PathObject object : parent.getChildObjectsAsArray()) {
            if (Annotations.hasArea(object)) {
                listFor(object).add(object);
            }
            if (object.hasChildObjects()) {
                collect(object);
            }
        }
    }

    private List<PathObject> listFor(PathObject object) {
        String name = object.getPathClass() == null ? "" : object.getPathClass().getBaseClass().getName();
        if (Vocabulary.TISSUE.equalsIgnoreCase(name)) {
            return sections;
        }
        if (Vocabulary.PEN.equalsIgnoreCase(name)) {
            return pen;
        }
        if (Tags.wasMadeAs(object, Annotations.REGION)) {
            return regions;
        }
        return Tags.isSectios(object) ? setAside : others;
    }
}
