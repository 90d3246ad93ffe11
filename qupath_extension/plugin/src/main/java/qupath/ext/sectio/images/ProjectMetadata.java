package qupath.ext.sectio.images;

import com.google.common.collect.Lists;
import com.google.common.primitives.Doubles;
import com.google.gson.Gson;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** Sectio's columns in a project's list of images. They sort as text, so numbers have fixed decimals. */
public final class ProjectMetadata {
    private static final String STATUS = "Sectio status";
    private static final String SECTIONS = "Sectio sections";
    private static final String FLAGS = "Sectio flags";
    /** Lists, as JSON, the classes with a column that are not in the table, so that their columns can be told again. */
    private static final String CLASSES = "Sectio further classes";
    private static final String MODELS = "Sectio models";
    private static final String REVIEWED = "Sectio reviewed";
    private static final String SLIDE_REVIEWED = "Sectio slide reviewed";
    private static final String VERDICTS = "Sectio verdicts";
    private static final String FAILED = "failed: ";
    private static final String TUMOR_SCORE = column(Table.label(Table.TUMOR_SCORE));
    private static final String USABLE_AREA = column(Table.label(Table.USABLE_AREA));
    private static final Pattern CASE_KEY = Pattern.compile("(?i)\\s*(case|patient)[ _-]*(id|number)?\\s*");

    /**
     * What the worklist shows of an image. A number is null where there is none.
     *
     * @param flags their labels, or why the last run failed
     * @param verdicts as in "2 of 5", or "" if there are no foci
     */
    public record Summary(ProjectImageEntry<BufferedImage> entry, String caseId, Double sections, Double usableMm2,
            Double score, String flags, String verdicts, boolean reviewed) {
    }

    private ProjectMetadata() {
    }

    public static synchronized Summary summary(ProjectImageEntry<BufferedImage> entry) {
        UnaryOperator<String> text = key -> entry.getMetadata().getOrDefault(key, "");
        Function<String, Double> number = text.andThen(Doubles::tryParse);
        return new Summary(entry, caseId(entry), number.apply(SECTIONS),
                number.apply(USABLE_AREA), number.apply(TUMOR_SCORE),
                text.apply(failure(entry).isPresent() ? STATUS : FLAGS), text.apply(VERDICTS),
                text.apply(SLIDE_REVIEWED).equals("yes"));
    }

    /** Makes an entry's columns those of a state, and returns whether any changed. The project is not synced. */
    public static synchronized boolean write(ProjectImageEntry<?> entry, ImageState state) {
        Map<String, String> columns = columns(state);
        Map<String, String> metadata = entry.getMetadata();
        Map<String, String> before = Map.copyOf(metadata);
        ownColumns(entry).filter(key -> !columns.containsKey(key))
                .filter(key -> !key.equals(STATUS) || failure(entry).isEmpty()).forEach(metadata::remove);
        metadata.putAll(columns);
        return !before.equals(metadata);
    }

    /** Moves the scores of 0.2.0, which had no usable area, to the fraction's column: they must not sort among ours. */
    public static synchronized void migrate(Project<BufferedImage> project) {
        for (ProjectImageEntry<BufferedImage> entry : project.getImageList()) {
            Map<String, String> columns = entry.getMetadata();
            if (!columns.containsKey(USABLE_AREA) && columns.getOrDefault(TUMOR_SCORE, "").matches("[\\d.]+")) {
                columns.put(column(Table.label(Table.TUMOR_FRACTION)), columns.put(TUMOR_SCORE, "not scored"));
            }
        }
    }

    /** Notes why a run failed. The other columns still describe the image's objects, which it did not change. */
    public static synchronized void writeFailure(ProjectImageEntry<?> entry, String reason) {
        entry.getMetadata().put(STATUS, FAILED + reason);
    }

    /** Returns why the last project run failed on this image, if it did. */
    public static Optional<String> failure(ProjectImageEntry<?> entry) {
        return Optional.ofNullable(entry.getMetadata().get(STATUS)).filter(status -> status.startsWith(FAILED))
                .map(status -> status.substring(FAILED.length()));
    }

    public static boolean hasColumns(ProjectImageEntry<?> entry) {
        return ownColumns(entry).anyMatch(entry.getMetadata()::containsKey);
    }

    /** Returns whether training can learn from the image. */
    public static boolean isReviewed(ProjectImageEntry<?> entry, Task task) {
        return entry.getMetadata().getOrDefault(REVIEWED, "").contains(reviewedName(task))
                || task == Task.TUMOR && !entry.getMetadata().getOrDefault(VERDICTS, "0").startsWith("0");
    }

    /** Returns the user's "Case" or "Patient" value, or "" if there is none. */
    public static String caseId(ProjectImageEntry<?> entry) {
        return new TreeMap<>(entry.getMetadata()).entrySet().stream()
                .filter(column -> CASE_KEY.matcher(column.getKey()).matches() && !column.getValue().isBlank())
                .map(column -> column.getValue().strip()).findFirst().orElse("");
    }

    /** Writes the project's file. */
    public static synchronized void sync(Project<BufferedImage> project) {
        try {
            project.syncChanges();
        } catch (IOException e) {
            throw new SectioException("The project could not be saved (" + e + ").", e);
        }
    }

    private static Map<String, String> columns(ImageState state) {
        var columns = new LinkedHashMap<String, String>();
        columns.put(REVIEWED, String.join(", ", Lists.transform(state.reviewed(), ProjectMetadata::reviewedName)));
        columns.put(SLIDE_REVIEWED, state.isSlideReviewed() ? "yes" : "");
        long judged = state.foci().stream().filter(focus -> focus.verdict() != null).count();
        columns.put(VERDICTS, state.foci().isEmpty() ? "" : judged + " of " + state.foci().size());
        state.measures().ifPresent(measures -> {
            columns.put(STATUS, measures.status());
            columns.put(SECTIONS, Integer.toString(measures.sections().size()));
            columns.put(MODELS, String.join(", ", state.models()));
            columns.put(FLAGS, String.join(", ", Lists.transform(measures.flags(), key -> Table.flag(key).label())));
            measures.total().labelled(Level.SLIDE)
                    .forEach((label, value) -> columns.put(column(label), String.format(Locale.ROOT, "%.4f", value)));
            measures.tumor().ifPresent(scores -> columns.putIfAbsent(TUMOR_SCORE, "not scored"));
            List<String> further = measures.total().areas().keySet().stream()
                    .filter(name -> !Table.classes().contains(name)).toList();
            columns.put(CLASSES, further.isEmpty() ? "" : new Gson().toJson(further));
        });
        columns.values().removeIf(String::isEmpty);
        return columns;
    }

    private static Stream<String> ownColumns(ProjectImageEntry<?> entry) {
        List<String> further = Tags.names(entry.getMetadata().get(CLASSES));
        Stream<String> labels = Stream.concat(Table.measurements(Level.SLIDE).stream().map(Table.Measurement::label),
                Stream.concat(Table.classes().stream(), further.stream()).map(Table::areaLabel));
        return Stream.concat(Stream.of(STATUS, SECTIONS, MODELS, REVIEWED, SLIDE_REVIEWED, VERDICTS, FLAGS, CLASSES),
                labels.map(ProjectMetadata::column));
    }

    private static String column(String label) {
        return "Sectio " + label.toLowerCase(Locale.ROOT);
    }

    private static String reviewedName(Task task) {
        return task == Task.TISSUE ? "outlines" : "classes";
    }
}
