package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.images.ServerPixels;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Labels;
import qupath.ext.sectio.objects.RunPlan;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;
import qupath.lib.regions.ImagePlane;

/** Holds a project's reviewed images open while a model learns from them. */
final class ReviewedImages implements AutoCloseable {
    private final Project<BufferedImage> project;
    private final List<ProjectImage> opened = new ArrayList<>();

    ReviewedImages(Project<BufferedImage> project) {
        this.project = project;
    }

    /** Returns the images whose own data says that they are reviewed. The project's metadata may be out of date. */
    List<TrainingImage> open(Task task, Monitor monitor) {
        var images = new ArrayList<TrainingImage>();
        List<ProjectImageEntry<BufferedImage>> entries = project.getImageList();
        for (ProjectImageEntry<BufferedImage> entry : entries) {
            monitor.checkCancelled();
            monitor.report(new Progress("Looking for reviewed images", (double) opened.size() / entries.size(), 0));
            opened.add(new ProjectImage(project, entry));
            try {
                example(entry, opened.getLast(), task).ifPresent(images::add);
            } catch (SectioException e) {
                // An unreviewed image that cannot be read is no obstacle.
                if (ProjectMetadata.isReviewed(entry, task)) {
                    throw new SectioException(e.kind(), entry.getImageName() + ": " + e.getMessage(), e);
                }
            }
        }
        if (images.isEmpty()) {
            throw new SectioException(Kind.INVALID_INPUT, "No image of this project has reviewed "
                    + (task == Task.TISSUE ? "outlines" : "tissue classes, or a verdict on a focus")
                    + ". Correct a few slides, mark each as reviewed, and save it.");
        }
        return images;
    }

    @Override
    public void close() {
        opened.forEach(ProjectImage::close);
    }

    private static Optional<TrainingImage> example(
            ProjectImageEntry<BufferedImage> entry, ProjectImage image, Task task) {
        ImageData<BufferedImage> imageData = image.current();
        Optional<List<TrainingImage.Label>> labels = Labels.of(imageData.getHierarchy(), task);
        if (labels.isEmpty()) {
            image.close();
            return Optional.empty();
        }
        ImagePlane plane = RunPlan.planeOf(Inventory.of(imageData.getHierarchy()));
        return Optional.of(new TrainingImage(entry.getImageName(), ProjectMetadata.caseId(entry),
                new ServerPixels(image.ownCopy(), plane), labels.get()));
    }
}
