package qupath.ext.sectio.client.sections;

import java.util.List;

/**
 * Which section this is. An empty text means that there is none.
 *
 * @param name the user's
 * @param piece from 1; the cuts through one piece of tissue share it
 * @param toBest from this cut to its piece's best, as a, b, d, e, xoff, yoff; empty for the best, and without a fit
 * @param core its place in a tissue microarray, such as "B-4"
 * @param corrected whether the user drew or changed its outline
 */
public record Facts(
        String name, int piece, boolean best, List<Double> toBest, String core, boolean corrected, boolean reviewed) {
    public static final Facts NONE = new Facts("", 0, false, List.of(), "", false, false);
}
