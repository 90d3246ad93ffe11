package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/**
 * An image's sections and numbers, at one moment.
 *
 * @param sections in the order of {@code measures.sections()}
 * @param measures empty if the image has not been segmented
 */
public record ImageState(
        List<PathObject> sections,
        Optional<SlideMeasures> measures,
        List<String> models,
        boolean hasClasses,
        Set<Task> reviewed) {
    public static final ImageState NONE = new ImageState(List.of(), Optional.empty(), List.of(), false, Set.of());

    /** Brings the measurements up to date, but only in an image that Sectio has worked on. */
    public static ImageState of(ImageData<BufferedImage> imageData) {
        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        synchronized (hierarchy) {
            Optional<SlideMeasures> measures = Measuring.isMeasurable(imageData)
                    ? Optional.of(Measuring.update(imageData)) : Optional.empty();
            return new ImageState(measures.isPresent() ? Inventory.of(hierarchy).sections() : List.of(), measures,
                    Provenance.models(hierarchy), Labels.hasClasses(hierarchy),
                    Stream.of(Task.values()).filter(task -> Labels.isReviewed(hierarchy, task))
                            .collect(Collectors.toSet()));
        }
    }

    public Optional<TumorScores> tumor() {
        return measures.flatMap(SlideMeasures::tumor);
    }
}
