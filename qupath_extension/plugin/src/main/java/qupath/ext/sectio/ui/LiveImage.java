package qupath.ext.sectio.ui;

import com.google.common.collect.Iterables;
import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import javafx.application.Platform;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.ObjectProperty;
import javafx.beans.property.SimpleBooleanProperty;
import javafx.beans.property.SimpleObjectProperty;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.geom.util.AffineTransformation;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.common.ThreadTools;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.objects.hierarchy.events.PathObjectHierarchyListener;
import qupath.lib.objects.hierarchy.events.PathObjectSelectionListener;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;
import qupath.lib.roi.GeometryTools;

/** The viewer's image. Its measurements and its project metadata follow every edit, and Undo. */
final class LiveImage {
    private static final double MARGIN = 1.25;
    /** Enough surroundings to judge a tiny focus by. */
    private static final double SMALLEST_VIEW_UM = 600;

    final QuPathGUI qupath;
    final ObjectProperty<ImageState> state = new SimpleObjectProperty<>(ImageState.NONE);
    /** It follows {@link #selected} a moment later. */
    final ObjectProperty<List<PathObject>> selection = new SimpleObjectProperty<>(List.of());
    /** Whether the view has left and right swapped, to match another cut. */
    final BooleanProperty mirrored = new SimpleBooleanProperty();

    /** One measuring that waits its turn covers all changes until then. */
    private final Executor worker = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(1),
            ThreadTools.createThreadFactory("sectio-measuring", true), new ThreadPoolExecutor.DiscardOldestPolicy());
    private Runnable unfollow = () -> { };

    LiveImage(QuPathGUI qupath) {
        this.qupath = qupath;
        qupath.imageDataProperty().subscribe(this::follow);
    }

    /** Returns the images in all viewers. Any thread may call it. */
    List<ImageData<BufferedImage>> openImages() {
        return List.copyOf(qupath.getAllViewers()).stream().map(QuPathViewer::getImageData).filter(Objects::nonNull)
                .toList();
    }

    /** Returns the image's entry in the project, or null. */
    ProjectImageEntry<BufferedImage> entry() {
        ImageData<BufferedImage> imageData = qupath.getImageData();
        return qupath.getProject() == null || imageData == null ? null : qupath.getProject().getEntry(imageData);
    }

    /** Returns the objects as they are at this moment, which {@link #state} may lag behind. */
    Inventory inventory() {
        return Inventory.of(Objects.requireNonNullElseGet(qupath.getViewer().getHierarchy(), PathObjectHierarchy::new));
    }

    List<PathObject> selected() {
        return List.copyOf(qupath.getViewer().getAllSelectedObjects());
    }

    /** Selects objects as QuPath's own lists do, with the last as the main one. */
    void select(List<PathObject> objects) {
        Optional.ofNullable(qupath.getViewer().getHierarchy()).ifPresent(hierarchy ->
                hierarchy.getSelectionModel().setSelectedObjects(objects, Iterables.getLast(objects, null)));
    }

    /** Fills the view with the selected objects. */
    void zoom() {
        QuPathViewer viewer = qupath.getViewer();
        var box = new Envelope();
        for (PathObject object : selected()) {
            box.expandToInclude(GeometryTools.roiToEnvelope(object.getROI()));
            viewer.setZPosition(object.getROI().getZ());
            viewer.setTPosition(object.getROI().getT());
        }
        if (!box.isNull()) {
            Envelope turned = AffineTransformation.rotationInstance(viewer.getRotation())
                    .transform(new GeometryFactory().toGeometry(box)).getEnvelopeInternal();
            double smallestPx = SMALLEST_VIEW_UM / Measuring.pixelSize(viewer.getImageData()).umX();
            viewer.setDownsampleFactor(MARGIN * Math.max(
                    Math.max(turned.getWidth(), smallestPx) / viewer.getView().getWidth(),
                    Math.max(turned.getHeight(), smallestPx) / viewer.getView().getHeight()));
            viewer.setCenterPixelLocation(box.centre().x, box.centre().y);
            mirrored.set(false);
        }
    }

    /** Gives the keys to the viewer. Else the space bar, which pans the slide, would press a button. */
    void focusViewer() {
        qupath.getViewer().getView().requestFocus();
    }

    private void follow(ImageData<BufferedImage> imageData) {
        unfollow.run();
        unfollow = () -> { };
        state.set(ImageState.NONE);
        selection.set(List.of());
        mirrored.set(false);
        if (imageData == null) {
            return;
        }
        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        PathObjectHierarchyListener edits = event -> {
            if (!event.isChanging()) {
                measure(imageData);
            }
        };
        PathObjectSelectionListener clicks = (main, before, all) -> Platform.runLater(() -> selection.set(selected()));
        hierarchy.addListener(edits);
        hierarchy.getSelectionModel().addPathObjectSelectionListener(clicks);
        Project<BufferedImage> project = qupath.getProject();
        unfollow = () -> {
            hierarchy.removeListener(edits);
            hierarchy.getSelectionModel().removePathObjectSelectionListener(clicks);
            if (project != null && imageData.isChanged() && !openImages().contains(imageData)) {
                forgetUnsavedChanges(project, project.getEntry(imageData));
            }
        };
        measure(imageData);
    }

    /** The user closed the image without saving, so its metadata must describe the saved data again. */
    private void forgetUnsavedChanges(Project<BufferedImage> project, ProjectImageEntry<BufferedImage> entry) {
        try (var saved = new ProjectImage(project, entry)) {
            if (entry != null && ProjectMetadata.hasColumns(entry)
                    && ProjectMetadata.write(entry, ImageState.of(saved.read()))) {
                ProjectMetadata.sync(project);
                Platform.runLater(qupath::refreshProject);
            }
        } catch (SectioException e) {
            Jobs.LOGGER.warn("Sectio: {}", e.getMessage());
        }
    }

    private void measure(ImageData<BufferedImage> imageData) {
        worker.execute(() -> {
            ImageState found = ImageState.of(imageData);
            Platform.runLater(() -> publish(imageData, found));
        });
    }

    private void publish(ImageData<BufferedImage> imageData, ImageState found) {
        if (imageData != qupath.getImageData()) {
            return;
        }
        selection.set(selected());
        state.set(found);
        if (found.measures().isPresent() && imageData.isChanged()) {
            // QuPath's tables redraw, and Undo ignores a change that is still "changing".
            imageData.getHierarchy().fireObjectMeasurementsChangedEvent(this, found.sections(), true);
        }
        if (entry() != null && !qupath.isReadOnly() && ProjectMetadata.write(entry(), found)) {
            qupath.refreshProject();
        }
    }
}
