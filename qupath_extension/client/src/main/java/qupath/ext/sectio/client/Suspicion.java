package qupath.ext.sectio.client;

import java.util.Optional;
import org.locationtech.jts.geom.Envelope;

/**
 * What tumor scoring adds besides measurements. Both parts are empty when it was not chosen.
 *
 * @param notScored why there is no tumor score, or ""
 * @param mostSuspicious where to look first
 */
public record Suspicion(String notScored, Optional<Envelope> mostSuspicious) {
}
