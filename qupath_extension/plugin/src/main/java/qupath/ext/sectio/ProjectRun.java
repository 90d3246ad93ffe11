package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Provenance;
import qupath.ext.sectio.objects.Selection;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/**
 * Segments a project's images one by one, and saves each.
 *
 * @param models those that the server has
 * @param runs gives the run for one image, given its monitor
 */
record ProjectRun(
        Project<BufferedImage> project, List<Model> models, Function<Monitor, SlideRun> runs, Monitor monitor) {

    ProjectReport run(List<ProjectImageEntry<BufferedImage>> entries) {
        ProjectMetadata.migrate(project);
        var segmented = new ArrayList<String>();
        var unsaved = new ArrayList<String>();
        var skipped = new ArrayList<String>();
        var failed = new ArrayList<ProjectReport.Failure>();
        int index = 0;
        for (; index < entries.size(); index++) {
            ProjectImageEntry<BufferedImage> entry = entries.get(index);
            SlideRun run = runs.apply(watcher(index, entries.size()));
            try (var image = new ProjectImage(project, entry)) {
                monitor.checkCancelled();
                run.monitor().report(Progress.of("Opening"));
                if (Provenance.isDone(image.current(), run.options(), models)) {
                    skipped.add(entry.getImageName());
                } else {
                    run.segment(image::current, Selection.WHOLE_SLIDE, true);
                    (image.saveUnlessEdited() ? segmented : unsaved).add(entry.getImageName());
                }
                ProjectMetadata.write(entry, ImageState.of(image.latest()));
            } catch (SectioException.Cancelled e) {
                break;
            } catch (RuntimeException e) {
                failed.add(ProjectReport.Failure.of(entry.getImageName(), e));
                ProjectMetadata.writeFailure(entry, failed.getLast().reason());
            }
        }
        ProjectMetadata.sync(project);
        return new ProjectReport(segmented, unsaved, skipped, failed, entries.size() - index);
    }

    /** Says which image a stage belongs to. The fraction is the project's. */
    private Monitor watcher(int index, int count) {
        String image = "Image " + (index + 1) + " of " + count + ": ";
        return Monitor.of(progress -> monitor.report(new Progress(image + progress.stage(), (double) index / count)),
                monitor::isCancelled);
    }
}
