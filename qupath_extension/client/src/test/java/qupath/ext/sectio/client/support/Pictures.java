package qupath.ext.sectio.client.support;

import java.awt.image.BufferedImage;
import java.awt.image.DataBufferInt;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.PixelSource.ImageInfo;
import qupath.ext.sectio.client.PixelSource.Region;

/** A picture in memory as a slide, with something to do before each read. */
public record Pictures(BufferedImage picture, double umPerPx, Hook beforeRead) implements PixelSource {

    /** Lets a test stall or fail a read. */
    public interface Hook {
        void run() throws IOException;
    }

    public static Pictures of(BufferedImage picture, double umPerPx) {
        return new Pictures(picture, umPerPx, () -> { });
    }

    /** Returns empty glass at 8 µm/px. */
    public static Pictures glass(int width, int height) {
        var picture = new BufferedImage(width, height, BufferedImage.TYPE_INT_RGB);
        Arrays.fill(((DataBufferInt) picture.getRaster().getDataBuffer()).getData(), 0xF4F4F4);
        return of(picture, 8);
    }

    public static Pictures glass() {
        return glass(256, 256);
    }

    public Pictures before(Hook hook) {
        return new Pictures(picture, umPerPx, hook);
    }

    @Override
    public ImageInfo info() {
        return new ImageInfo(picture.getWidth(), picture.getHeight(), umPerPx, umPerPx, List.of(1.0), 0, 0, false);
    }

    @Override
    public BufferedImage read(Region region) throws IOException {
        beforeRead.run();
        return picture.getSubimage(region.x(), region.y(), region.width(), region.height());
    }

    @Override
    public int parallelism() {
        return 3;
    }
}
