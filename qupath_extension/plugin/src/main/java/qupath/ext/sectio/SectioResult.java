package qupath.ext.sectio;

import java.util.List;
import java.util.Locale;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.Inventory;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/**
 * An image after a run. The lists hold the objects in its hierarchy, those that the run kept included.
 *
 * @param sections by number
 * @param foci by number, rejected ones too
 * @param regions the foci and the other tissue classes; their metadata "sectio.section" has their section's number
 * @param marks pen, blur and all else that is not usable tissue
 * @param models those that made this result
 * @param notices what the user should know about this run
 */
public record SectioResult(
        List<PathObject> sections,
        List<PathObject> foci,
        List<PathObject> regions,
        List<PathObject> marks,
        SlideMeasures measures,
        List<Model> models,
        List<String> notices) {

    static SectioResult of(
            PathObjectHierarchy hierarchy, SlideMeasures measures, List<Model> models, List<String> notices) {
        Inventory found = Inventory.of(hierarchy);
        return new SectioResult(found.sections(), Focus.all(found).stream().map(Focus::object).toList(),
                found.regions(), found.marks(), measures, models, notices);
    }

    public List<PathObject> pen() {
        return marks.stream().filter(mark -> Table.PEN.equalsIgnoreCase(mark.getPathClass().getBaseClass().getName()))
                .toList();
    }

    public double tissueAreaMm2() {
        return measures.tissueAreaMm2();
    }

    /** Returns the slide's tumor score, or null if it has none. {@link #measures} then has the reason. */
    public Double tumorScore() {
        return measures.total().tumorScore();
    }

    @Override
    public String toString() {
        String tumor = measures.tumor().map(scores -> scores.tumorScore() == null ? "; " + scores.notScored()
                : String.format(Locale.ROOT, ", tumor score %.3f", scores.tumorScore())).orElse("");
        return String.format(Locale.ROOT, "%d %s, %.2f mm^2 of tissue%s",
                sections.size(), sections.size() == 1 ? "section" : "sections", tissueAreaMm2(), tumor);
    }
}
