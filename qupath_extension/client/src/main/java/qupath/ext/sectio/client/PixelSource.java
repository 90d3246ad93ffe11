package qupath.ext.sectio.client;

import java.awt.image.BufferedImage;
import java.io.IOException;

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
    default int parallelism() {
        return Runtime.getRuntime().availableProcessors();
    }
}
