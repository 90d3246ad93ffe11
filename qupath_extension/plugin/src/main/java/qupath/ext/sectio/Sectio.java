package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.engine.Engine;
import qupath.ext.sectio.images.ServerPixels;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.RunPlan;
import qupath.ext.sectio.objects.SectionEdits;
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
    private final Options options;
    private final Settings settings;
    private final boolean allowDownload;
    private final Monitor monitor;

    Sectio(Options options, Settings settings, boolean allowDownload, Monitor monitor) {
        this.options = options;
        this.settings = settings;
        this.allowDownload = allowDownload;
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
        return segmentLatest(() -> imageData, Selection.WHOLE_SLIDE);
    }

    /** Segments only inside these annotations or TMA cores. */
    public SectioResult segment(ImageData<BufferedImage> imageData, Collection<? extends PathObject> annotations) {
        return segmentLatest(() -> imageData, Selection.of(annotations));
    }

    /** Finds the sections inside one annotation of class Tissue, such as a thresholder's, which becomes Region*. */
    public SectioResult divide(ImageData<BufferedImage> imageData, PathObject tissue) {
        return segmentLatest(() -> imageData, Selection.of(List.of(tissue)).dividing());
    }

    /** Segments only inside the selected annotations of the script's current image. */
    public SectioResult segmentSelected() {
        ImageData<BufferedImage> imageData = CurrentProject.require(QP.getCurrentImageData());
        return segment(imageData, List.copyOf(imageData.getHierarchy().getSelectionModel().getSelectedObjects()));
    }

    /** Fits the cuts of each piece on to its best, as after {@link Corrections#joinCuts}. Nothing else changes. */
    public void align(ImageData<BufferedImage> imageData) {
        var edits = new SectionEdits(CurrentProject.require(imageData));
        var pixels = new ServerPixels(imageData, RunPlan.planeOf(Inventory.of(imageData.getHierarchy())));
        edits.align(scope ->
                ready(settings.server()).segment(pixels, options.withTumorModel("").withBlur(false), scope, monitor));
    }

    /** Segments every image of a project. See {@link #segmentProject(Project, List)}. */
    public ProjectReport segmentProject(Project<BufferedImage> project) {
        return segmentProject(project, CurrentProject.require(project).getImageList());
    }

    /**
     * Segments and saves these images. It skips those that are done with the same options and models, and carries on
     * past failures. If it is cancelled, it returns what it has finished.
     */
    public ProjectReport segmentProject(Project<BufferedImage> project, List<ProjectImageEntry<BufferedImage>> images) {
        Server server = ready(settings.server());
        // What would fail on every image fails here, once.
        ServerInfo info = server.describe(monitor);
        requireModels(info);
        return new ProjectRun(CurrentProject.require(project), server, info.models(), options, monitor)
                .run(List.copyOf(images));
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
        return ready(settings.server()).describe(monitor);
    }

    /** For the interface, where an image may be closed or opened anew during the run, and is then found again. */
    public SectioResult segmentLatest(Supplier<ImageData<BufferedImage>> image, Selection selection) {
        var latest = new AtomicReference<ImageData<BufferedImage>>();
        SectioResult result = new SlideRun(() -> ready(settings.server()), options, monitor)
                .run(() -> latest.updateAndGet(earlier -> CurrentProject.require(image.get())), selection);
        CurrentProject.follow(latest.get());
        return result;
    }

    private TrainResult train(Project<BufferedImage> project, Task task, String name, double minutes) {
        if (settings.isShared()) {
            throw new SectioException(Kind.NOT_ALLOWED, "Training runs only on this computer, not on a shared "
                    + "server. Choose 'On this computer' in Sectio's settings, or add .local() to the builder.");
        }
        try (var reviewed = new ReviewedImages(CurrentProject.require(project))) {
            List<TrainingImage> images = reviewed.open(task, monitor);
            return ready(settings.engine()).train(task, name, minutes, options.device(), images, monitor);
        }
    }

    private Server ready(Server server) {
        if (server instanceof Engine engine) {
            engine.pendingSetup().ifPresent(plan -> {
                if (!allowDownload) {
                    throw new SectioException(Kind.SETUP_NEEDED, plan.description() + "\nTo agree, choose Extensions > "
                            + "Sectio > Segment slide once, or add .allowDownload(true) to the builder.");
                }
                engine.setUp(monitor);
            });
        }
        return server;
    }

    private void requireModels(ServerInfo info) {
        Map.of(Task.TISSUE, options.model(), Task.TUMOR, options.tumorModel()).forEach((task, name) -> {
            if (!name.isEmpty() && info.modelNames(task).stream().noneMatch(name::equalsIgnoreCase)) {
                throw new SectioException(Kind.UNKNOWN_MODEL, "There is no model named \"" + name + "\" on "
                        + settings + ". Choose one of: " + String.join(", ", info.modelNames(task)) + ".");
            }
        });
    }
}
