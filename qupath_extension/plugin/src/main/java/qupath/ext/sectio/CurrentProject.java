package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.Optional;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;
import qupath.lib.scripting.QP;

/** The image and the project that a script works on, which QuPath gives as null when there are none. */
final class CurrentProject {
    private CurrentProject() {
    }

    static ImageData<BufferedImage> require(ImageData<BufferedImage> imageData) {
        if (imageData == null) {
            throw new SectioException(Kind.INVALID_INPUT, "No image is open. Open a slide first.");
        }
        return imageData;
    }

    static Project<BufferedImage> require(Project<BufferedImage> project) {
        if (project == null) {
            throw new SectioException(Kind.INVALID_INPUT, "No project is open. Open or create one first.");
        }
        return project;
    }

    /** Returns the image's entry, if it is in the current project. */
    static Optional<ProjectImageEntry<BufferedImage>> entry(ImageData<BufferedImage> imageData) {
        return Optional.ofNullable(QP.getProject()).map(project -> project.getEntry(imageData));
    }

    /** Updates the image's project metadata, which QuPath saves along with the project. */
    static void follow(ImageData<BufferedImage> imageData) {
        entry(imageData).ifPresent(entry -> ProjectMetadata.write(entry, imageData));
    }
}
