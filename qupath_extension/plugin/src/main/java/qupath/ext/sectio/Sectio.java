package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.engine.SetupPlan;
import qupath.ext.sectio.objects.Selection;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;
import qupath.lib.scripting.QP;

/**
 * Outlines the tissue, the pen marks and each cross-section of a slide, and scores colorectal tumor if asked.
 *
 * <pre>{@code
 * def result = Sectio.builder().tumor("colorectal").build().segment()
 * }</pre>
 *
 * <p>A run replaces only Sectio's untouched objects. Every method blocks, can be cancelled by interrupting its thread,
 * and fails with a {@link SectioException}, leaving the image as it was. Instances are immutable.
 */
public final class Sectio {
    static final Logger LOGGER = LoggerFactory.getLogger(Sectio.class);

    private final Options options;
    private final Settings settings;
    private final Consumer<SetupPlan> consent;
    private final Monitor monitor;

    Sectio(Options options, Settings settings, Consumer<SetupPlan> consent, Monitor monitor) {
        this.options = options;
        this.settings = settings;
        this.consent = consent;
        this.monitor = monitor;
    }

    /** Starts from the command line's default options, and from the user's saved {@link Settings}. */
    public static SectioBuilder builder() {
        return new SectioBuilder();
    }

    /** Segments the script's current image. */
    public SectioResult segment() {
        return segment(QP.getCurrentImageData());
    }

    /** Segments a whole image. If it belongs to the current project, the project's metadata follows. */
    public SectioResult segment(ImageData<BufferedImage> imageData) {
        return run(monitor).segment(() -> imageData, Selection.WHOLE_SLIDE, false);
    }

    /** Segments only inside these annotations or TMA cores. */
    public SectioResult segment(ImageData<BufferedImage> imageData, Collection<? extends PathObject> annotations) {
        return run(monitor).segment(() -> imageData, Selection.of(annotations), false);
    }

    /** Finds the sections inside one annotation of class Tissue, such as a thresholder's, which becomes Region*. */
    public SectioResult divide(ImageData<BufferedImage> imageData, PathObject tissue) {
        return run(monitor).segment(() -> imageData, Selection.dividing(tissue), false);
    }

    /** Segments only inside the selected annotations of the script's current image. */
    public SectioResult segmentSelected() {
        ImageData<BufferedImage> imageData = Current.require(QP.getCurrentImageData());
        return segment(imageData, List.copyOf(imageData.getHierarchy().getSelectionModel().getSelectedObjects()));
    }

    /** Fits the cuts of each piece on to its best, as after {@link Corrections#joinCuts}. Nothing else changes. */
    public void align(ImageData<BufferedImage> imageData) {
        run(monitor).align(Current.require(imageData));
    }

    /** Segments every image of a project. See {@link #segmentProject(Project, List)}. */
    public ProjectReport segmentProject(Project<BufferedImage> project) {
        return segmentProject(project, Current.require(project).getImageList());
    }

    /**
     * Segments and saves these images. It skips those that are done with the same options and models, and carries on
     * past failures. If it is cancelled, it returns what it has finished.
     */
    public ProjectReport segmentProject(Project<BufferedImage> project, List<ProjectImageEntry<BufferedImage>> images) {
        Current.require(project);
        // What would fail on every image fails here, once.
        ServerInfo info = describe();
        Map.of(Task.TISSUE, options.model(), Task.TUMOR, options.tumorModel()).forEach((task, name) -> {
            if (!name.isEmpty() && info.modelNames(task).stream().noneMatch(name::equalsIgnoreCase)) {
                throw new SectioException("There is no model named \"" + name + "\" on " + settings
                        + ". Choose one of: " + String.join(", ", info.modelNames(task)) + ".");
            }
        });
        return new ProjectRun(project, info.models(), this::run, monitor).run(List.copyOf(images));
    }

    /** Fine-tunes the tissue model on the project's images with {@link Review#markOutlines reviewed outlines}. */
    public TrainResult trainTissue(Project<BufferedImage> project, String name, double minutes) {
        return train(project, Task.TISSUE, name, minutes);
    }

    /** Fine-tunes the tumor model on the project's images with {@link Review#markClasses reviewed classes}. */
    public TrainResult trainTumor(Project<BufferedImage> project, String name, double minutes) {
        return train(project, Task.TUMOR, name, minutes);
    }

    /** Returns the server's version, models and devices, starting the engine if need be. */
    public ServerInfo describe() {
        return settings.server(consent, monitor).describe(monitor);
    }

    /** For the interface: logs a workflow step, and finds an image again that was closed or opened anew meanwhile. */
    public SectioResult segmentLatest(Supplier<ImageData<BufferedImage>> image, Selection selection) {
        return run(monitor).segment(image, selection, !selection.divides());
    }

    private SlideRun run(Monitor watcher) {
        return new SlideRun(() -> settings.server(consent, watcher), options, watcher);
    }

    private TrainResult train(Project<BufferedImage> project, Task task, String name, double minutes) {
        if (settings.isShared()) {
            throw new SectioException("Training runs only on this computer, not on a shared "
                    + "server. Choose 'On this computer' in Sectio's settings, or add .local() to the builder.");
        }
        try (var reviewed = new ReviewedImages()) {
            List<TrainingImage> images = reviewed.open(Current.require(project), task, monitor);
            return settings.server(consent, monitor).train(task, name, minutes, options.device(), images, monitor);
        }
    }
}
