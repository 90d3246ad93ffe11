package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.sections.FolderNames;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Tables;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.Cores;
import qupath.ext.sectio.objects.Features;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Measuring;
import qupath.ext.sectio.objects.Provenance;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/**
 * Writes annotations as they now stand, measured anew, in the command line's formats: the tables,
 * and for each image a folder with annotations.geojson. The target must be new or empty, so nothing is overwritten.
 */
public final class Export {
    private final Path folder;
    private final Tables tables = new Tables();
    private final FolderNames folders = new FolderNames();
    private final Set<String> slideNames = new HashSet<>();
    private final List<String> exported = new ArrayList<>();
    private final List<String> notSegmented = new ArrayList<>();
    private final List<ProjectReport.Failure> failed = new ArrayList<>();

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
                    + failed.stream().map(each -> "\n" + each.image() + ": " + each.reason())
                            .collect(Collectors.joining());
        }
    }

    private Export(String folder) {
        this.folder = Path.of(folder);
        String[] present = this.folder.toFile().list();
        if (present != null && present.length > 0) {
            throw new SectioException(Kind.INVALID_INPUT, folder + " is not empty. Export to a new folder.");
        }
    }

    /** Exports one image. */
    public static Report image(ImageData<BufferedImage> imageData, String folder) {
        if (!hasSections(CurrentProject.require(imageData))) {
            throw new SectioException(Kind.INVALID_INPUT, "This image has not been segmented yet.");
        }
        var export = new Export(folder);
        Optional<ProjectImageEntry<BufferedImage>> entry = CurrentProject.entry(imageData);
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
        List<ProjectImageEntry<BufferedImage>> entries = CurrentProject.require(project).getImageList();
        for (int index = 0; index < entries.size(); index++) {
            monitor.checkCancelled();
            monitor.report(new Progress("Exporting", (double) index / entries.size(), 0));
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
                ProjectMetadata.failure(entry)
                        .ifPresentOrElse(reason -> fail(entry, reason), () -> notSegmented.add(name));
            }
        } catch (SectioException e) {
            fail(entry, e.getMessage());
        }
    }

    private void add(String name, String caseId, ImageData<BufferedImage> imageData) {
        Map<String, String> ofCores = Cores.cases(imageData.getHierarchy());
        UnaryOperator<String> caseOf = core -> ofCores.getOrDefault(core, caseId);
        SlideMeasures measures;
        Features features;
        synchronized (imageData.getHierarchy()) {
            measures = Measuring.update(imageData);
            features = new Features(imageData, measures, caseOf);
        }
        String own = folders.next(name);
        write(own + "/annotations.geojson", features.geoJson());
        // A project can hold two images of one name.
        tables.add(slideNames.add(name) ? name : own + "/" + name, caseOf, measures, Measuring.pixelSize(imageData),
                Provenance.models(imageData.getHierarchy()), features.foci());
        exported.add(name);
    }

    private void fail(ProjectImageEntry<BufferedImage> entry, String reason) {
        tables.addFailure(entry.getImageName(), ProjectMetadata.caseId(entry), reason);
        failed.add(new ProjectReport.Failure(entry.getImageName(), reason));
    }

    private Report finish() {
        tables.files().forEach(this::write);
        return new Report(folder, exported, notSegmented, failed);
    }

    private void write(String name, String text) {
        try {
            Path file = folder.resolve(name);
            Files.createDirectories(file.getParent());
            // On a full disk, a table that was cut short would look whole.
            Path draft = file.resolveSibling("." + file.getFileName());
            try {
                Files.move(Files.write(draft, text.getBytes(StandardCharsets.UTF_8)), file);
            } finally {
                Files.deleteIfExists(draft);
            }
        } catch (IOException | InvalidPathException e) {
            throw new SectioException(Kind.INVALID_INPUT, "Cannot write to " + folder + " (" + e + ").", e);
        }
    }

    private static boolean hasSections(ImageData<BufferedImage> imageData) {
        return Inventory.isSegmented(imageData.getHierarchy())
                || !Inventory.of(imageData.getHierarchy()).sections().isEmpty();
    }
}
