package qupath.ext.sectio.client;

import java.util.List;
import java.util.Optional;

/**
 * One cut through one piece of tissue, with all its fragments.
 *
 * @param number from 1, in reading order, fixed sections included
 * @param fixedId the id from the {@link Scope}, if the caller supplied this outline
 * @param regions the tissue classes inside it, if tumor was scored
 */
public record Section(
        int number, Outline outline, Optional<String> fixedId, List<Outline> regions, Suspicion suspicion) {
}
