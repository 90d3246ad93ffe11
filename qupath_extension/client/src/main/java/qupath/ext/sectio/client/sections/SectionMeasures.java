package qupath.ext.sectio.client.sections;

import java.util.Optional;

/**
 * One section's numbers.
 *
 * @param penAreaMm2 its tissue that lies under pen
 * @param tumor empty unless tumor scoring was chosen
 */
public record SectionMeasures(
        int number, double areaMm2, int fragments, double penAreaMm2, Optional<TumorScores> tumor) {
}
