package qupath.ext.sectio.client;

import java.util.List;
import java.util.Map;

/**
 * Everything found on one slide.
 *
 * @param sections empty for a slide with no tissue
 * @param models the models that made this result
 * @param measurements the whole slide's tumor measurements
 * @param droppedSections how many were smaller than {@link Options#minSectionMm2}
 * @param uncertainFraction the area on which the network could not decide, over the tissue's area
 * @param notices what the user should know about this run, such as a fallback to the CPU
 */
public record SlideResult(
        List<Section> sections,
        List<Outline> pen,
        List<Model> models,
        Map<String, Double> measurements,
        Suspicion suspicion,
        int droppedSections,
        double uncertainFraction,
        List<String> notices) {
}
