package qupath.ext.sectio;

import java.util.ArrayList;
import java.util.List;
import qupath.ext.sectio.client.SectioException;

/**
 * What became of each image of a project run, by name.
 *
 * @param segmented and saved
 * @param unsaved segmented, but left for the user to save, as they are open with other unsaved changes
 * @param skipped done before, with the same options and models
 * @param notReached how many were left when the run was cancelled
 */
public record ProjectReport(
        List<String> segmented, List<String> unsaved, List<String> skipped, List<Failure> failed, int notReached) {

    /** An image that is as it was, and why. */
    public record Failure(String image, String reason) {
        /** QuPath's readers throw all sorts, and one image must cost only itself. */
        static Failure of(String image, RuntimeException error) {
            var failure = new Failure(image, error instanceof SectioException ? error.getMessage() : error.toString());
            Sectio.LOGGER.error("Sectio failed on {}", failure, error instanceof SectioException ? null : error);
            return failure;
        }

        @Override
        public String toString() {
            return image + ": " + reason;
        }
    }

    /** Returns the counts, and a line for each image that needs attention. */
    @Override
    public String toString() {
        var lines = new ArrayList<String>();
        lines.add((segmented.size() + unsaved.size()) + " segmented, " + skipped.size() + " already done, "
                + failed.size() + " failed" + (notReached > 0 ? ", " + notReached + " cancelled." : "."));
        unsaved.forEach(image -> lines.add(image + " is not saved, as it has other unsaved changes of yours."));
        failed.forEach(failure -> lines.add(failure.toString()));
        return String.join("\n", lines);
    }
}
