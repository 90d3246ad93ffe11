package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.Optional;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;
import qupath.lib.scripting.QP;

/** The image and the project that a script works on, which QuPath gives as null when there are none. */
final class Current {
    static ImageData<BufferedImage> require(ImageData<BufferedImage> imageData) {
        return Optional.ofNullable(imageData)
                .orElseThrow(() -> new SectioException("No image is open. Open a slide first."));
    }

    static Project<BufferedImage> require(Project<BufferedImage> project) {
        return Optional.ofNullable(project)
                .orElseThrow(() -> new SectioException("No project is open. Open or create one first."));
    }

    /** Returns the image's entry, if it is in the current project. */
    static Optional<ProjectImageEntry<BufferedImage>> entry(ImageData<BufferedImage> imageData) {
        return Optional.ofNullable(QP.getProject()).map(project -> project.getEntry(imageData));
    }

    /** Changes an image's objects under their lock. Its project metadata follows, which QuPath saves by itself. */
    static void change(ImageData<BufferedImage> imageData, Runnable change) {
        synchronized (require(imageData).getHierarchy()) {
            change.run();
        }
        entry(imageData).ifPresent(entry -> ProjectMetadata.write(entry, ImageState.of(imageData)));
    }
}
