package qupath.ext.sectio.objects;

import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/**
 * An image's sections and numbers, at one moment.
 *
 * @param sections in the order of {@code measures.sections()}
 * @param measures empty if the image has not been segmented
 * @param reviewed what is marked as right, for training
 */
public record ImageState(
        List<PathObject> sections,
        List<Focus> foci,
        Optional<SlideMeasures> measures,
        List<String> models,
        boolean hasClasses,
        List<Task> reviewed,
        boolean isSlideReviewed,
        boolean canMakeGrid,
        Optional<HeatMap> heatMap) {
    public static final ImageState NONE = new ImageState(
            List.of(), List.of(), Optional.empty(), List.of(), false, List.of(), false, false, Optional.empty());

    /** Brings the measurements up to date, but only in an image that Sectio has worked on. */
    public static ImageState of(ImageData<?> imageData) {
        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        synchronized (hierarchy) {
            Optional<SlideMeasures> measures = Measuring.updateIfSegmented(imageData);
            Inventory inventory = Inventory.of(hierarchy);
            return new ImageState(measures.isPresent() ? inventory.sections() : List.of(),
                    measures.isPresent() ? Focus.all(inventory) : List.of(), measures,
                    inventory.models(), !Labels.classAnnotations(inventory).isEmpty(),
                    Stream.of(Task.values()).filter(task -> Labels.isReviewed(inventory, task)).toList(),
                    Tags.is(inventory.root, Tags.SLIDE_REVIEWED), Cores.canMakeGrid(imageData, inventory),
                    HeatMap.of(imageData, inventory.models()));
        }
    }

    public Optional<Measures> tumor() {
        return measures.flatMap(SlideMeasures::tumor);
    }

    public boolean hasSerialCuts() {
        return measures.filter(found -> found.pieces() < sections.size()).isPresent();
    }

    /** Returns a section that Sectio did not make and that has several fragments, as a thresholder's does. */
    public Optional<PathObject> divisible() {
        return IntStream.range(0, sections.size()).filter(index -> !Tags.isSectios(sections.get(index))
                && measures.orElseThrow().sections().get(index).fragments() > 1).mapToObj(sections::get).findFirst();
    }
}
