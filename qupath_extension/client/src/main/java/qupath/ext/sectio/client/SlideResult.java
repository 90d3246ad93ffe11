package qupath.ext.sectio.client;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.Measures;

/**
 * Everything found on one slide. Each geometry is a Polygon or a MultiPolygon, in double precision.
 *
 * @param sections empty for a slide with no tissue
 * @param marks by class, such as "Pen*"; one that was looked for and not found is empty
 * @param models the models that made this result
 * @param flags why the slide needs a look, by their keys in the table
 * @param droppedSections how many were smaller than {@link Options#minSectionMm2}
 * @param notices what the user should know about this run, such as a fallback to the CPU
 * @param heatMap the probability of Tumor, if that was scored
 */
public record SlideResult(
        List<Section> sections,
        Map<String, Geometry> marks,
        List<Model> models,
        Measures measures,
        List<String> flags,
        int droppedSections,
        List<String> notices,
        Optional<Microarray> microarray,
        Optional<Probabilities> heatMap) {

    /** Returns the label of the model that did a task, or null if none did. */
    public String model(Task task) {
        return models.stream().filter(model -> model.task() == task).findFirst().map(Model::label).orElse(null);
    }

    /**
     * One cut through one piece of tissue, with all its fragments.
     *
     * @param number from 1, in reading order, fixed sections included
     * @param fixedId the id from the {@link Scope}, if the caller supplied this outline
     * @param regions the tissue classes inside it, if tumor was scored; Tumor's is the union of the foci
     */
    public record Section(int number, Geometry geometry, Optional<String> fixedId, Facts facts, Measures measures,
            Map<String, Geometry> regions, List<Focus> foci) {
    }

    /**
     * Tumor glands that lie close together.
     *
     * @param number over the whole slide, from the most suspicious down
     * @param x with {@code y}, its most suspicious point
     */
    public record Focus(int number, Geometry geometry, Measures measures, double x, double y) {
    }

    /**
     * The grid of a tissue microarray.
     *
     * @param places row by row, those of missing cores too; none if the grid is unclear, or the user's own
     */
    public record Microarray(int columns, double coreDiameterUm, List<Place> places) {
    }

    /** A core's name and centre. */
    public record Place(String name, double x, double y) {
    }

    /** A grey PNG, in 255ths, that starts at the image's top left corner. */
    public record Probabilities(byte[] png, double umPerPx) {
    }
}
