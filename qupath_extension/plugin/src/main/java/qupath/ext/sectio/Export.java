package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.FolderNames;
import qupath.ext.sectio.client.sections.Tables;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.Features;
import qupath.ext.sectio.objects.Inventory;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/**
 * Writes annotations as they now stand, measured anew, in the command line's formats: the tables,
 * and for each image a folder with annotations.geojson. The target must be new or empty, so nothing is overwritten.
 */
public final class Export {
    private final Tables tables = new Tables();
    private final FolderNames folders = new FolderNames();
    private final Report report;

    /**
     * What an export holds, by image name.
     *
     * @param notSegmented these are in no file
     * @param failed these have a row in slides.csv, with the reason
     */
    public record Report(
            Path folder, List<String> exported, List<String> notSegmented, List<ProjectReport.Failure> failed) {
        @Override
        public String toString() {
            return exported.size() + " exported to " + folder
                    + (notSegmented.isEmpty() ? "" : "\nNot segmented yet: " + String.join(", ", notSegmented))
                    + failed.stream().map(each -> "\n" + each).collect(Collectors.joining());
        }
    }

    private Export(String folder) {
        var target = new File(folder);
        if (target.exists() && !Arrays.equals(target.list(), new String[0])) {
            throw new SectioException(folder + " is not an empty folder. Export to a new one.");
        }
        report = new Report(target.toPath(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    }

    /** Exports one image. */
    public static Report image(ImageData<BufferedImage> imageData, String folder) {
        if (!hasSections(Current.require(imageData))) {
            throw new SectioException("This image has not been segmented yet.");
        }
        var export = new Export(folder);
        var entry = Current.entry(imageData);
        export.add(entry.map(ProjectImageEntry::getImageName).orElse(imageData.getServerMetadata().getName()),
                entry.map(ProjectMetadata::caseId).orElse(""), imageData);
        return export.finish();
    }

    /** Exports a project's segmented images, with the unsaved changes of those that are open. */
    public static Report project(Project<BufferedImage> project, String folder) {
        return project(project, folder, Monitor.SILENT);
    }

    /** Exports a project, with progress. If it is cancelled, the tables are not written. */
    public static Report project(Project<BufferedImage> project, String folder, Monitor monitor) {
        var export = new Export(folder);
        List<ProjectImageEntry<BufferedImage>> entries = Current.require(project).getImageList();
        for (int index = 0; index < entries.size(); index++) {
            monitor.checkCancelled();
            monitor.report(new Progress("Exporting", (double) index / entries.size()));
            export.add(project, entries.get(index));
        }
        return export.finish();
    }

    private void add(Project<BufferedImage> project, ProjectImageEntry<BufferedImage> entry) {
        String name = entry.getImageName();
        try (var image = new ProjectImage(project, entry)) {
            if (hasSections(image.current())) {
                add(name, ProjectMetadata.caseId(entry), image.latest());
            } else {
                ProjectMetadata.failure(entry).ifPresentOrElse(reason -> fail(entry, new SectioException(reason)),
                        () -> report.notSegmented.add(name));
            }
        } catch (RuntimeException e) {
            fail(entry, e);
        }
    }

    private void add(String name, String caseId, ImageData<BufferedImage> imageData) {
        Features features;
        synchronized (imageData.getHierarchy()) {
            features = new Features(imageData, caseId);
        }
        String own = folders.next(name);
        write(own + "/annotations.geojson", features.geoJson());
        // A project can hold two images of one name.
        features.addTo(tables, report.exported.contains(name) ? own + "/" + name : name);
        report.exported.add(name);
    }

    private void fail(ProjectImageEntry<BufferedImage> entry, RuntimeException error) {
        report.failed.add(ProjectReport.Failure.of(entry.getImageName(), error));
        tables.addFailure(entry.getImageName(), ProjectMetadata.caseId(entry), report.failed.getLast().reason());
    }

    private Report finish() {
        tables.files().forEach(this::write);
        return report;
    }

    private void write(String name, String text) {
        try {
            Path file = report.folder.resolve(name);
            Files.createDirectories(file.getParent());
            // On a full disk, a table that was cut short would look whole.
            Path draft = file.resolveSibling("." + file.getFileName());
            try {
                Files.move(Files.write(draft, text.getBytes(StandardCharsets.UTF_8)), file);
            } finally {
                Files.deleteIfExists(draft);
            }
        } catch (IOException | InvalidPathException e) {
            throw new SectioException("Cannot write to " + report.folder + " (" + e + ").", e);
        }
    }

    private static boolean hasSections(ImageData<BufferedImage> imageData) {
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        return inventory.isSegmented() || !inventory.sections().isEmpty();
    }
}
