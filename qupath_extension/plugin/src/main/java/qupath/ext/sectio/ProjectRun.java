package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.Provenance;
import qupath.ext.sectio.objects.Selection;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** Segments a project's images one by one, and saves each. */
final class ProjectRun {
    private static final Logger LOGGER = LoggerFactory.getLogger(Sectio.class);

    private final Project<BufferedImage> project;
    private final Server server;
    private final List<Model> models;
    private final Options options;
    private final Monitor monitor;
    private final List<String> segmented = new ArrayList<>();
    private final List<String> unsaved = new ArrayList<>();
    private final List<String> skipped = new ArrayList<>();
    private final List<ProjectReport.Failure> failed = new ArrayList<>();

    ProjectRun(Project<BufferedImage> project, Server server, List<Model> models, Options options, Monitor monitor) {
        this.project = project;
        this.server = server;
        this.models = models;
        this.options = options;
        this.monitor = monitor;
    }

    ProjectReport run(List<ProjectImageEntry<BufferedImage>> entries) {
        ProjectMetadata.migrate(project);
        int index = 0;
        for (; index < entries.size(); index++) {
            ProjectImageEntry<BufferedImage> entry = entries.get(index);
            try (var image = new ProjectImage(project, entry)) {
                segment(entry, image, new ImageMonitor(monitor, index, entries.size()));
            } catch (RuntimeException e) {
                if (e instanceof SectioException known && known.kind() == Kind.CANCELLED) {
                    break;
                }
                fail(entry, e);
            }
        }
        ProjectMetadata.sync(project);
        return new ProjectReport(segmented, unsaved, skipped, failed, entries.size() - index);
    }

    private void segment(ProjectImageEntry<BufferedImage> entry, ProjectImage image, Monitor watcher) {
        watcher.checkCancelled();
        watcher.report(Progress.of("Opening"));
        ImageData<BufferedImage> before = image.current();
        if (Provenance.isDone(before, options, models)) {
            ProjectMetadata.write(entry, before);
            skipped.add(entry.getImageName());
            return;
        }
        new SlideRun(() -> server, options, watcher).run(image::current, Selection.WHOLE_SLIDE);
        WorkflowSteps.log(image.latest(), options, false);
        (image.save() ? segmented : unsaved).add(entry.getImageName());
        ProjectMetadata.write(entry, image.latest());
        ProjectMetadata.sync(project);
    }

    /** QuPath's readers throw all sorts, and one image must cost only itself. */
    private void fail(ProjectImageEntry<BufferedImage> entry, RuntimeException error) {
        String reason = error instanceof SectioException ? error.getMessage() : error.toString();
        LOGGER.error("Sectio failed on {}: {}", entry.getImageName(), reason);
        LOGGER.debug("The cause", error);
        ProjectMetadata.writeFailure(entry, reason);
        failed.add(new ProjectReport.Failure(entry.getImageName(), reason));
    }

    /** Says which image a stage belongs to. The fraction is the project's. */
    private record ImageMonitor(Monitor whole, int index, int count) implements Monitor {
        @Override
        public void report(Progress progress) {
            whole.report(new Progress("Image " + (index + 1) + " of " + count + ": " + progress.stage(),
                    (double) index / count, progress.queuePlace()));
        }

        @Override
        public boolean isCancelled() {
            return whole.isCancelled();
        }
    }
}
