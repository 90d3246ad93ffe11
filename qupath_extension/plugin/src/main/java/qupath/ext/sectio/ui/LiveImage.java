package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import javafx.application.Platform;
import javafx.beans.property.ObjectProperty;
import javafx.beans.property.SimpleObjectProperty;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.common.ThreadTools;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.images.ImageData;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.objects.hierarchy.events.PathObjectHierarchyEvent;
import qupath.lib.objects.hierarchy.events.PathObjectHierarchyListener;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** Follows the viewer's image, so that its measurements and project metadata follow every edit, and Undo. */
final class LiveImage implements PathObjectHierarchyListener {
    private static final Logger LOGGER = LoggerFactory.getLogger(LiveImage.class);

    final ObjectProperty<ImageState> state = new SimpleObjectProperty<>(ImageState.NONE);

    private final QuPathGUI qupath;
    private final ExecutorService worker =
            Executors.newSingleThreadExecutor(ThreadTools.createThreadFactory("sectio-measuring", true));
    private final AtomicBoolean queued = new AtomicBoolean();
    private volatile ImageData<BufferedImage> imageData;
    private Project<BufferedImage> project;

    LiveImage(QuPathGUI qupath) {
        this.qupath = qupath;
        qupath.imageDataProperty().addListener((property, before, now) -> follow(now));
        follow(qupath.getImageData());
    }

    /** Returns the images in all viewers. Any thread may call it. */
    static List<ImageData<BufferedImage>> openImages(QuPathGUI qupath) {
        return List.copyOf(qupath.getAllViewers()).stream().map(QuPathViewer::getImageData).filter(Objects::nonNull)
                .toList();
    }

    @Override
    public void hierarchyChanged(PathObjectHierarchyEvent event) {
        if (!event.isChanging()) {
            refresh();
        }
    }

    private void follow(ImageData<BufferedImage> now) {
        if (imageData != null) {
            imageData.getHierarchy().removeListener(this);
            if (imageData.isChanged() && !openImages(qupath).contains(imageData)) {
                forgetUnsavedChanges();
            }
        }
        imageData = now;
        project = qupath.getProject();
        state.set(ImageState.NONE);
        if (now != null) {
            now.getHierarchy().addListener(this);
            refresh();
        }
    }

    /** The user closed the image without saving, so its metadata must describe the saved data again. */
    private void forgetUnsavedChanges() {
        ProjectImageEntry<BufferedImage> entry = project == null ? null : project.getEntry(imageData);
        if (entry == null || !ProjectMetadata.hasColumns(entry)) {
            return;
        }
        try (var saved = new ProjectImage(project, entry)) {
            if (ProjectMetadata.write(entry, saved.read())) {
                ProjectMetadata.sync(project);
                Platform.runLater(qupath::refreshProject);
            }
        } catch (SectioException e) {
            LOGGER.warn("Sectio: {}", e.getMessage());
        }
    }

    private void refresh() {
        if (queued.compareAndSet(false, true)) {
            worker.execute(() -> {
                queued.set(false);
                ImageData<BufferedImage> measured = imageData;
                if (measured != null) {
                    ImageState found = ImageState.of(measured);
                    Platform.runLater(() -> publish(measured, found));
                }
            });
        }
    }

    private void publish(ImageData<BufferedImage> measured, ImageState found) {
        if (measured != imageData) {
            return;
        }
        state.set(found);
        PathObjectHierarchy hierarchy = measured.getHierarchy();
        if (found.measures().isPresent() && measured.isChanged()) {
            // QuPath's tables redraw, and Undo ignores a change that is still "changing".
            hierarchy.fireObjectMeasurementsChangedEvent(this, found.sections(), true);
        }
        project = qupath.getProject();
        ProjectImageEntry<BufferedImage> entry = project == null ? null : project.getEntry(measured);
        if (entry != null && !qupath.isReadOnly() && ProjectMetadata.write(entry, found)) {
            qupath.refreshProject();
        }
    }
}
