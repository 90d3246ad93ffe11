package qupath.ext.sectio.client;

import java.util.List;

/**
 * An image's size in full-resolution pixels, and a pixel's size in µm, which is NaN where it is unknown.
 *
 * @param downsamples those of the pyramid's levels, so that the server can ask for regions that need no scaling
 * @param tileWidth of what is decoded in one piece, in a level's pixels, or 0 where that is unknown
 * @param sixteenBit whether each picture has three bands of 16 bits, of which the server finds how many are in use
 */
public record ImageInfo(int width, int height, double umPerPxX, double umPerPxY,
        List<Double> downsamples, int tileWidth, int tileHeight, boolean sixteenBit) {

    /** Describes an image with no pyramid. */
    public ImageInfo(int width, int height, double umPerPxX, double umPerPxY) {
        this(width, height, umPerPxX, umPerPxY, List.of(1.0), 0, 0, false);
    }
}
