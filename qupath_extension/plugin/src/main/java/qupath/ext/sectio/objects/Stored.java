package qupath.ext.sectio.objects;

import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.objects.PathObject;

/**
 * Keeps Sectio's numbers among an object's measurements: a section's, a focus's, or the slide's on the root object.
 * The object lists the classes whose areas are Sectio's, so the user's own "Ulcer area mm^2" is never taken for one.
 */
final class Stored {
    static final String OLD_SCORE = "Sectio 0.2.0 gave only the tumor fraction. Segment again for a tumor score.";

    static Measures read(PathObject object, Level level) {
        var list = object.getMeasurementList();
        var values = new HashMap<String, Double>();
        Table.measurements(level).stream().filter(each -> Double.isFinite(list.get(each.label())))
                .forEach(each -> values.put(each.key(), list.get(each.label())));
        var areas = new LinkedHashMap<String, Double>();
        classes(object).stream().filter(name -> Double.isFinite(list.get(Table.areaLabel(name))))
                .forEach(name -> areas.put(name, list.get(Table.areaLabel(name))));
        return new Measures(values, areas,
                object.getMetadata().getOrDefault(Tags.NOT_SCORED, isScored(object) ? "" : null));
    }

    /** Replaces the numbers. Classes that they leave out stay listed, for when they can be measured again. */
    static void write(PathObject object, Level level, Measures measures) {
        var list = object.getMeasurementList();
        list.removeAll(labels(object, level).toArray(String[]::new));
        measures.labelled(level).forEach(list::put);
        setClasses(object, Stream.concat(classes(object).stream(), measures.areas().keySet().stream()).toList());
        Tags.put(object, Tags.NOT_SCORED, measures.notScored());
    }

    /** Takes the numbers away, with all that says how they were found. */
    static void clear(PathObject object, Level level) {
        write(object, level, Measures.NONE);
        object.getMetadata().keySet().removeAll(
                Set.of(Tags.CLASSES, Tags.CUT_OFF, Tags.MEASURED, Tags.GROUND, Tags.BARE, Tags.SCORED_FROM));
    }

    /** Returns whether tumor scoring was chosen for a section, whatever came of it. */
    static boolean isScored(PathObject section) {
        return Tags.has(section, Tags.NOT_SCORED) || !classes(section).stream().allMatch(Table::isMark);
    }

    /** Returns the labels of the measurements that are Sectio's, if the object has them. */
    static Set<String> labels(PathObject object, Level level) {
        return Stream.concat(Table.measurements(level).stream().map(Table.Measurement::label),
                classes(object).stream().map(Table::areaLabel)).collect(Collectors.toSet());
    }

    static List<String> classes(PathObject object) {
        return Tags.names(object.getMetadata().get(Tags.CLASSES));
    }

    static void setClasses(PathObject object, Collection<String> names) {
        Tags.put(object, Tags.CLASSES, names.isEmpty() ? null : Tags.GSON.toJson(names.stream().distinct().toList()));
    }

    /** Reads objects that list no classes: those of an import, and those of format 1, whose score was the fraction. */
    static void adopt(Inventory inventory) {
        PathObject root = inventory.root;
        boolean isOld = "1".equals(root.getMetadata().get(Tags.FORMAT));
        Stream.concat(inventory.sections().stream(), Stream.of(root))
                .filter(object -> Tags.isSectios(object) || isOld)
                .filter(object -> Stream.of(Tags.MEASURED, Tags.CLASSES).noneMatch(object.getMetadata()::containsKey))
                .forEach(object -> adopt(object, inventory.knownClasses()));
        for (PathObject region : inventory.regions()) {
            boolean isFormatOne = isOld || !Tags.has(region, Tags.AS_MADE);
            // All of a section's Tumor was one region, which has no score of its own.
            if (isFormatOne && Tags.wasMadeAs(region, Tags.REGION) && inventory.className(region).equals(Table.TUMOR)) {
                Tags.put(region, Tags.KIND, Tags.FOCUS);
            }
        }
        inventory.all().forEach(object -> object.getMetadata().keySet().removeAll(Tags.OF_FORMAT_ONE));
        root.getMetadata().keySet().removeAll(Tags.OF_FORMAT_ONE);
        // Up to format 2, of all marks only pen took part in a review of the outlines.
        if ("2".equals(root.getMetadata().get(Tags.FORMAT))
                && root.getMetadata().containsKey(Labels.key(Task.TISSUE))) {
            Labels.predictions(inventory, Task.TISSUE).filter(each -> Tags.wasMadeAs(each, Tags.MARK))
                    .forEach(mark -> Tags.put(mark, Tags.REVIEWED, "true"));
        }
        Tags.put(root, Tags.FORMAT, "3");
    }

    private static void adopt(PathObject object, Set<String> knownClasses) {
        var list = object.getMeasurementList();
        boolean hasTumor = list.containsKey(Table.label(Table.LARGEST_FOCUS));
        boolean isOld = !list.containsKey(Table.label(Table.USABLE_AREA));
        List<String> present = knownClasses.stream()
                .filter(name -> Table.isMark(name) ? !isOld && !name.equals(Table.PEN)
                        : hasTumor || Tags.has(object, Tags.NOT_SCORED))
                .filter(name -> list.containsKey(Table.areaLabel(name))).toList();
        setClasses(object, present);
        if (isOld && hasTumor) {
            double fraction = list.remove(Table.label(Table.TUMOR_SCORE));
            if (Double.isFinite(fraction)) {
                list.put(Table.label(Table.TUMOR_FRACTION), fraction);
            }
            Tags.put(object, Tags.NOT_SCORED, OLD_SCORE);
        }
    }
}
