package qupath.ext.sectio.client;

/**
 * A newly trained model.
 *
 * @param improved whether it beat the model that it started from, on the held-out images
 * @param report the before-and-after table and the verdict, as plain text
 */
public record TrainResult(Model model, boolean improved, String report) {
}
