package qupath.ext.sectio.images;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** Sectio's columns in a project's list of images. They sort as text, so numbers have fixed decimals. */
public final class ProjectMetadata {
    private static final String STATUS = "Sectio status";
    private static final String SECTIONS = "Sectio sections";
    private static final String TISSUE_AREA = "Sectio tissue area mm^2";
    private static final String TUMOR_SCORE = "Sectio tumor score";
    private static final String TUMOR_STROMA_RATIO = "Sectio tumor-stroma ratio";
    private static final String LARGEST_FOCUS = "Sectio largest tumor focus mm^2";
    private static final String MODELS = "Sectio models";
    private static final String REVIEWED = "Sectio reviewed";
    private static final String PREFIX = "Sectio ";
    private static final String FAILED = "failed: ";
    private static final Pattern CASE_KEY = Pattern.compile("(?i)\\s*(case|patient)[ _-]*(id|number)?\\s*");

    private ProjectMetadata() {
    }

    /**
     * Makes an entry's columns those of this data. The project still has to be synced.
     *
     * @return whether any changed
     */
    public static boolean write(ProjectImageEntry<BufferedImage> entry, ImageData<BufferedImage> imageData) {
        return write(entry, ImageState.of(imageData));
    }

    /** Does the same for an image that was measured already. A run and the interface may both call it at once. */
    public static synchronized boolean write(ProjectImageEntry<BufferedImage> entry, ImageState state) {
        Map<String, String> columns = columns(state);
        Map<String, String> metadata = entry.getMetadata();
        Map<String, String> before = Map.copyOf(metadata);
        before.keySet().stream().filter(key -> isColumn(key) && !columns.containsKey(key))
                .filter(key -> !key.equals(STATUS) || failure(entry).isEmpty()).forEach(metadata::remove);
        metadata.putAll(columns);
        return !before.equals(metadata);
    }

    /** Notes why a run failed. The other columns still describe the image's objects, which it did not change. */
    public static synchronized void writeFailure(ProjectImageEntry<BufferedImage> entry, String reason) {
        entry.getMetadata().put(STATUS, FAILED + reason);
    }

    /** Returns why the last project run failed on this image, if it did. */
    public static Optional<String> failure(ProjectImageEntry<BufferedImage> entry) {
        return Optional.ofNullable(entry.getMetadata().get(STATUS)).filter(status -> status.startsWith(FAILED))
                .map(status -> status.substring(FAILED.length()));
    }

    public static boolean hasColumns(ProjectImageEntry<BufferedImage> entry) {
        return entry.getMetadata().keySet().stream().anyMatch(ProjectMetadata::isColumn);
    }

    public static boolean isReviewed(ProjectImageEntry<BufferedImage> entry, Task task) {
        return entry.getMetadata().getOrDefault(REVIEWED, "").contains(reviewedName(task));
    }

    /** Returns the user's "Case" or "Patient" value, or "" if there is none. */
    public static String caseId(ProjectImageEntry<BufferedImage> entry) {
        return new TreeMap<>(entry.getMetadata()).entrySet().stream()
                .filter(column -> CASE_KEY.matcher(column.getKey()).matches() && !column.getValue().isBlank())
                .map(column -> column.getValue().strip()).findFirst().orElse("");
    }

    /** Writes the project's file. */
    public static synchronized void sync(Project<BufferedImage> project) {
        try {
            project.syncChanges();
        } catch (IOException e) {
            throw new SectioException(Kind.INVALID_INPUT, "The project could not be saved (" + e + ").", e);
        }
    }

    private static Map<String, String> columns(ImageState state) {
        var columns = new LinkedHashMap<String, String>();
        columns.put(REVIEWED, state.reviewed().stream().sorted().map(ProjectMetadata::reviewedName)
                .collect(Collectors.joining(", ")));
        state.measures().ifPresent(measures -> {
            columns.put(STATUS, measures.status());
            columns.put(SECTIONS, Integer.toString(measures.sections().size()));
            columns.put(TISSUE_AREA, decimal(measures.tissueAreaMm2()));
            columns.put(MODELS, String.join(", ", state.models()));
            measures.tumor().ifPresent(scores -> {
                scores.measurements().forEach((name, value) -> columns.put(
                        PREFIX + name.toLowerCase(Locale.ROOT), decimal(value)));
                columns.putIfAbsent(TUMOR_SCORE, "not scored");
            });
        });
        columns.values().removeIf(String::isEmpty);
        return columns;
    }

    private static boolean isColumn(String key) {
        return key.startsWith(PREFIX) && key.endsWith(" area mm^2") || List.of(
                STATUS, SECTIONS, TUMOR_SCORE, TUMOR_STROMA_RATIO, LARGEST_FOCUS, MODELS, REVIEWED).contains(key);
    }

    private static String reviewedName(Task task) {
        return task == Task.TISSUE ? "outlines" : "classes";
    }

    private static String decimal(double value) {
        return String.format(Locale.ROOT, "%.4f", value);
    }
}
