package qupath.ext.sectio.client;

/**
 * How far a call has come.
 *
 * @param stage what is happening, in words for the user
 * @param fraction of this stage, from 0 to 1, or NaN where that is unknown
 */
public record Progress(String stage, double fraction) {

    /** Returns a stage of unknown length. */
    public static Progress of(String stage) {
        return new Progress(stage, Double.NaN);
    }
}
