package qupath.ext.sectio.client;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.List;

/** An RGB image whose regions the server asks for. */
public interface PixelSource {

    /** Returns the image's size and pixel size. */
    ImageInfo info();

    /**
     * Reads one region. Several threads call this at once, and none is ever interrupted.
     *
     * @return a picture that spans the whole region, at about its output size, or null where the image has nothing.
     *         Null and transparent pixels count as white. The picture is not changed, so it may come from a cache.
     */
    BufferedImage read(Region region) throws IOException;

    /** Returns how many regions may be read at once. */
    int parallelism();

    /**
     * An image's size in full-resolution pixels, and a pixel's size in µm, which is NaN where it is unknown.
     *
     * @param downsamples those of the pyramid's levels, so that the server can ask for regions that need no scaling
     * @param tileWidth of what is decoded in one piece, in a level's pixels, or 0 where that is unknown
     * @param sixteenBit whether each picture has three bands of 16 bits, of which the server finds how many are in use
     */
    record ImageInfo(int width, int height, double umPerPxX, double umPerPxY,
            List<Double> downsamples, int tileWidth, int tileHeight, boolean sixteenBit) {
    }

    /** A rectangle of full-resolution pixels inside an image, to be shrunk by {@code downsample} (1 or more). */
    record Region(int x, int y, int width, int height, double downsample) {
    }
}
