package qupath.ext.sectio;

import java.util.ArrayList;
import java.util.List;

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
    }

    /** Returns the counts, and a line for each image that needs attention. */
    @Override
    public String toString() {
        var lines = new ArrayList<String>();
        lines.add((segmented.size() + unsaved.size()) + " segmented, " + skipped.size() + " already done, "
                + failed.size() + " failed" + (notReached > 0 ? ", " + notReached + " cancelled." : "."));
        unsaved.forEach(image -> lines.add(image + " is not saved, as it has other unsaved changes of yours."));
        failed.forEach(failure -> lines.add(failure.image() + ": " + failure.reason()));
        return String.join("\n", lines);
    }
}
