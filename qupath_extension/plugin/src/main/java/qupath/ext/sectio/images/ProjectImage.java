package qupath.ext.sectio.images;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.images.ImageData;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;
import qupath.lib.scripting.QP;

/** One image of a project: the data in a viewer if it is open there, unsaved changes included, else the saved data. */
public final class ProjectImage implements AutoCloseable {
    private static final Logger LOGGER = LoggerFactory.getLogger(ProjectImage.class);
    private static volatile Supplier<List<ImageData<BufferedImage>>> viewers = List::of;

    private final Project<BufferedImage> project;
    private final ProjectImageEntry<BufferedImage> entry;
    private final List<ImageData<BufferedImage>> opened = new ArrayList<>();
    private ImageData<BufferedImage> latest;
    private boolean hadUnsavedChanges;

    public ProjectImage(Project<BufferedImage> project, ProjectImageEntry<BufferedImage> entry) {
        this.project = project;
        this.entry = entry;
    }

    /** Tells where to find the images that QuPath's viewers show. */
    public static void setViewers(Supplier<List<ImageData<BufferedImage>>> supplier) {
        viewers = supplier;
    }

    /** Returns the data as it is now. The user may have opened, changed and saved the image since the last call. */
    public ImageData<BufferedImage> current() {
        // A headless script's own image is saved after the script, over anything saved meanwhile.
        latest = Stream.concat(viewers.get().stream(), Stream.ofNullable(QP.getCurrentImageData()))
                .filter(open -> project.getEntry(open) == entry).findFirst().orElseGet(this::read);
        hadUnsavedChanges = latest.isChanged();
        return latest;
    }

    /** Returns what {@link #current} last returned. */
    public ImageData<BufferedImage> latest() {
        return latest;
    }

    /** Returns the same pixels, with the same pixel size and type, through a file that no viewer will close. */
    public ImageData<BufferedImage> ownCopy() {
        var copy = new ImageData<>(entry.getServerBuilder(), new PathObjectHierarchy(), latest.getImageType());
        copy.updateServerMetadata(latest.getServerMetadata());
        opened.add(copy);
        return copy;
    }

    /** Saves what {@link #current} last returned, and says so, unless that would save changes of the user's too. */
    public boolean saveUnlessEdited() {
        if (!hadUnsavedChanges) {
            save(latest);
        }
        return !hadUnsavedChanges;
    }

    /** Saves data as this image's, and the project with its numbers. */
    public void save(ImageData<BufferedImage> imageData) {
        try {
            entry.saveImageData(imageData);
        } catch (IOException e) {
            throw new SectioException("The image's data could not be saved (" + e + ").", e);
        }
        ProjectMetadata.write(entry, ImageState.of(imageData));
        ProjectMetadata.sync(project);
    }

    /** Closes the files that it opened, and none of a viewer's. */
    @Override
    public void close() {
        for (ImageData<BufferedImage> imageData : opened) {
            try {
                imageData.close();
            } catch (Exception e) {
                LOGGER.warn("Could not close {}", entry.getImageName(), e);
            }
        }
        opened.clear();
        latest = null;
    }

    /** Returns the saved data, whatever the viewers show. */
    public ImageData<BufferedImage> read() {
        try {
            ImageData<BufferedImage> imageData = entry.readImageData();
            opened.add(imageData);
            // QuPath answers with empty data when it cannot read the file, and saving that would destroy the file.
            if (entry.hasImageData() && imageData.getLastSavedPath() == null) {
                throw new IOException("it is damaged, or from a newer QuPath");
            }
            return imageData;
        } catch (IOException e) {
            throw new SectioException("The image's saved data cannot be read (" + e.getMessage() + ").", e);
        }
    }
}
