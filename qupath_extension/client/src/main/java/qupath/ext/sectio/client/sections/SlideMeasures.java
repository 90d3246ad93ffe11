package qupath.ext.sectio.client.sections;

import java.util.List;
import java.util.Optional;

/**
 * One slide's numbers.
 *
 * @param sections by rising number
 * @param penAreaMm2 on glass or over tissue
 * @param tumor empty unless tumor scoring was chosen
 */
public record SlideMeasures(List<SectionMeasures> sections, double penAreaMm2, Optional<TumorScores> tumor) {
    public double tissueAreaMm2() {
        return sections.stream().mapToDouble(SectionMeasures::areaMm2).sum();
    }

    /** Returns "ok" or "no tissue". */
    public String status() {
        return sections.isEmpty() ? "no tissue" : "ok";
    }
}
