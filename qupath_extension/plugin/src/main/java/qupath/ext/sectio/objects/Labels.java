package qupath.ext.sectio.objects;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.classes.PathClass;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/** Records that a person has checked an image, and hands out its annotations as truth only then. */
public final class Labels {
    private Labels() {
    }

    /** Marks or unmarks the outlines (tissue) or the class regions (tumor). Later runs keep what is marked. */
    public static void setReviewed(PathObjectHierarchy hierarchy, Task task, boolean reviewed) {
        synchronized (hierarchy) {
            String mark = reviewed ? "true" : null;
            Tags.put(hierarchy.getRootObject(), key(task), mark);
            predictions(Inventory.of(hierarchy), task).forEach(object -> Tags.put(object, Tags.REVIEWED, mark));
            hierarchy.fireHierarchyChangedEvent(Labels.class);
        }
    }

    /** Returns whether the image was marked, and no prediction has been added to it since. */
    public static boolean isReviewed(PathObjectHierarchy hierarchy, Task task) {
        return hierarchy.getRootObject().getMetadata().containsKey(key(task))
                && predictions(Inventory.of(hierarchy), task)
                        .allMatch(object -> object.getMetadata().containsKey(Tags.REVIEWED));
    }

    /** Returns whether there are class regions, predicted or drawn, that could be reviewed. */
    public static boolean hasClasses(PathObjectHierarchy hierarchy) {
        return !classAnnotations(Inventory.of(hierarchy)).isEmpty();
    }

    /** Returns what to learn from, or nothing if the image is not reviewed. */
    public static Optional<List<TrainingImage.Label>> of(PathObjectHierarchy hierarchy, Task task) {
        synchronized (hierarchy) {
            if (!isReviewed(hierarchy, task)) {
                return Optional.empty();
            }
            Inventory inventory = Inventory.of(hierarchy);
            var labels = new ArrayList<TrainingImage.Label>();
            if (task == Task.TISSUE) {
                inventory.sections().forEach(section ->
                        labels.add(new TrainingImage.Label(Vocabulary.TISSUE, Annotations.geometry(section))));
                inventory.pen().forEach(mark ->
                        labels.add(new TrainingImage.Label(Vocabulary.PEN, Annotations.geometry(mark))));
                // An area that the user drew to be ignored is neither tissue nor glass.
                inventory.others().stream().filter(area -> area.getPathClass() == PathClass.StandardPathClasses.IGNORE)
                        .forEach(area -> labels.add(
                                new TrainingImage.Label(area.getClassification(), Annotations.geometry(area))));
            } else {
                ClassAreas.of(classAnnotations(inventory))
                        .forEach((name, area) -> labels.add(new TrainingImage.Label(name, area)));
            }
            return Optional.of(labels);
        }
    }

    private static List<PathObject> classAnnotations(Inventory inventory) {
        return Stream.concat(inventory.regions().stream(), inventory.others().stream().filter(ClassAreas::isClassified))
                .toList();
    }

    private static Stream<PathObject> predictions(Inventory inventory, Task task) {
        Stream<PathObject> objects = task == Task.TUMOR ? inventory.regions().stream()
                : Stream.concat(inventory.sections().stream(), inventory.pen().stream());
        return objects.filter(Tags::isSectios);
    }

    private static String key(Task task) {
        return Tags.REVIEWED + "." + task.name().toLowerCase(Locale.ROOT);
    }
}
