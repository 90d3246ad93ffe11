package qupath.ext.sectio;

import java.util.List;
import java.util.Locale;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.lib.objects.PathObject;

/**
 * An image after a run. The lists hold the objects in its hierarchy, those that the run kept included.
 *
 * @param sections by number; class regions are their children
 * @param models those that made this result
 * @param notices what the user should know about this run
 */
public record SectioResult(
        List<PathObject> sections,
        List<PathObject> pen,
        SlideMeasures measures,
        List<Model> models,
        List<String> notices) {

    public double tissueAreaMm2() {
        return measures.tissueAreaMm2();
    }

    /** Returns the slide's tumor score, or null if it has none. {@link #measures} then has the reason. */
    public Double tumorScore() {
        return measures.tumor().map(TumorScores::tumorScore).orElse(null);
    }

    @Override
    public String toString() {
        String tumor = measures.tumor().map(scores -> scores.tumorScore() == null ? "; " + scores.notScored()
                : String.format(Locale.ROOT, ", tumor score %.3f", scores.tumorScore())).orElse("");
        return String.format(Locale.ROOT, "%d %s, %.2f mm^2 of tissue%s",
                sections.size(), sections.size() == 1 ? "section" : "sections", tissueAreaMm2(), tumor);
    }
}
