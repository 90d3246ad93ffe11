package qupath.ext.sectio.objects;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainingImage.Label;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.Table;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.classes.PathClassTools;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/** Records that a person has checked an image, and hands out its annotations as truth only then. */
public final class Labels {
    private Labels() {
    }

    /** Marks or unmarks the outlines (tissue) or the class regions (tumor). Later runs keep what is marked. */
    public static void setReviewed(PathObjectHierarchy hierarchy, Task task, boolean reviewed) {
        String mark = reviewed ? "true" : null;
        Tags.put(hierarchy.getRootObject(), key(task), mark);
        predictions(Inventory.of(hierarchy), task).forEach(object -> Tags.put(object, Tags.REVIEWED, mark));
        hierarchy.fireHierarchyChangedEvent(Labels.class);
    }

    /** Says whether a person has been through the slide. That makes nothing a label. */
    public static void setSlideReviewed(PathObjectHierarchy hierarchy, boolean reviewed) {
        Tags.set(hierarchy.getRootObject(), Tags.SLIDE_REVIEWED, reviewed);
        hierarchy.fireHierarchyChangedEvent(Labels.class);
    }

    /** Returns whether the image was marked, and no prediction has been added to it since. */
    static boolean isReviewed(Inventory inventory, Task task) {
        return Tags.has(inventory.root, key(task))
                && predictions(inventory, task).allMatch(object -> Tags.has(object, Tags.REVIEWED));
    }

    /** Returns what to learn from, or nothing. Of an image that is not reviewed, only the verdicts count. */
    public static Optional<List<Label>> of(PathObjectHierarchy hierarchy, Task task) {
        synchronized (hierarchy) {
            Inventory inventory = Inventory.of(hierarchy);
            boolean isReviewed = isReviewed(inventory, task);
            List<PathObject> judged = Focus.all(inventory).stream()
                    .filter(focus -> task == Task.TUMOR && focus.verdict() != null).map(Focus::object).toList();
            if (!isReviewed && judged.isEmpty()) {
                return Optional.empty();
            }
            var labels = new ArrayList<Label>();
            if (task == Task.TISSUE) {
                inventory.sections()
                        .forEach(section -> labels.add(new Label(Table.TISSUE, inventory.outline(section))));
            } else {
                var byClass = new LinkedHashMap<String, List<Geometry>>();
                Claims.of(classAnnotations(inventory), null, "").forEach((region, piece) -> {
                    if (isReviewed || judged.contains(region)) {
                        byClass.computeIfAbsent(inventory.className(region), name -> new ArrayList<>()).add(piece);
                    }
                });
                // Other, the class of a focus that was only rejected, teaches "anything but Tumor".
                byClass.keySet().removeIf(name -> name.isEmpty() || Table.isMark(name));
                byClass.forEach((name, pieces) -> labels.add(new Label(name, Shapes.union(pieces))));
            }
            // A section that the user set aside is glass. What else is marked is neither tissue nor glass.
            inventory.marks().stream().filter(mark -> !Tags.wasMadeAs(mark, Tags.SECTION)
                    || inventory.className(mark).equals(Table.PEN))
                    .forEach(mark -> labels.add(new Label(inventory.className(mark), Annotations.geometry(mark))));
            labels.removeIf(label -> label.geometry().isEmpty());
            return Optional.of(labels);
        }
    }

    /** Returns the class regions, predicted or drawn. A class of the user's own, such as Ulcer, can be taught too. */
    static List<PathObject> classAnnotations(Inventory inventory) {
        Stream<PathObject> own = inventory.all().stream().filter(object -> !Tags.isSectios(object)
                && object.getPathClass() != null && !PathClassTools.isIgnoredClass(object.getPathClass())
                && !inventory.sections().contains(object) && !inventory.className(object).equals(Focus.OTHER));
        return Stream.concat(inventory.regions().stream(), own).distinct().toList();
    }

    static Stream<PathObject> predictions(Inventory inventory, Task task) {
        Stream<PathObject> objects = task == Task.TUMOR ? inventory.regions().stream()
                : Stream.concat(inventory.sections().stream(), inventory.marks().stream()
                        .filter(mark -> Tags.markMadeAs(mark) != null && !Tags.markMadeAs(mark).equals(Table.BLUR)));
        return objects.filter(Tags::isSectios);
    }

    static String key(Task task) {
        return Tags.REVIEWED + "." + task.name().toLowerCase(Locale.ROOT);
    }
}
