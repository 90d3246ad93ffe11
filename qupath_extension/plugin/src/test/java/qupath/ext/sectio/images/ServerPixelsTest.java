package qupath.ext.sectio.images;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.Region;
import qupath.lib.common.ColorTools;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.regions.ImagePlane;

class ServerPixelsTest {
    @ParameterizedTest
    @ValueSource(ints = {2, 4, 6, 16})
    void anImageWithNoPyramidIsAveragedAndNotSampled(int downsample) throws IOException {
        var stripes = new BufferedImage(96, 96, BufferedImage.TYPE_INT_RGB);
        IntStream.range(0, 96 * 96).filter(index -> index % downsample == 0)
                .forEach(index -> stripes.setRGB(index % 96, index / 96, 0xF0F0F0));
        var imageData = Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("a", stripes)), 1);

        BufferedImage read = new ServerPixels(imageData, ImagePlane.getDefaultPlane())
                .read(new Region(0, 0, 96, 96, downsample));

        assertThat(read.getWidth()).isEqualTo(96 / downsample);
        assertThat(ColorTools.red(read.getRGB(1, 1))).isCloseTo(240 / downsample, within(1));
    }
}
