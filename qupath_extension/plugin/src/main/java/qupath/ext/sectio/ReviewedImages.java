package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.images.ServerPixels;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Labels;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.projects.Project;

/** Holds a project's reviewed images open while a model learns from them. */
final class ReviewedImages implements AutoCloseable {
    private final List<ProjectImage> opened = new ArrayList<>();

    /** Returns the images whose own data says that they are reviewed. The project's metadata may be out of date. */
    List<TrainingImage> open(Project<BufferedImage> project, Task task, Monitor monitor) {
        var images = new ArrayList<TrainingImage>();
        var entries = project.getImageList();
        for (var entry : entries) {
            monitor.checkCancelled();
            monitor.report(new Progress("Looking for reviewed images", (double) opened.size() / entries.size()));
            var image = new ProjectImage(project, entry);
            opened.add(image);
            try {
                PathObjectHierarchy hierarchy = image.current().getHierarchy();
                Labels.of(hierarchy, task).ifPresentOrElse(labels -> images.add(new TrainingImage(
                        entry.getImageName(), ProjectMetadata.caseId(entry),
                        new ServerPixels(image.ownCopy(), Inventory.of(hierarchy).plane()), labels)), image::close);
            } catch (SectioException e) {
                // An unreviewed image that cannot be read is no obstacle.
                if (ProjectMetadata.isReviewed(entry, task)) {
                    throw new SectioException(entry.getImageName() + ": " + e.getMessage(), e);
                }
            }
        }
        if (images.isEmpty()) {
            throw new SectioException("No image of this project has reviewed "
                    + (task == Task.TISSUE ? "outlines" : "tissue classes, or a verdict on a focus")
                    + ". Correct a few slides, mark each as reviewed, and save it.");
        }
        return images;
    }

    @Override
    public void close() {
        opened.forEach(ProjectImage::close);
    }
}
