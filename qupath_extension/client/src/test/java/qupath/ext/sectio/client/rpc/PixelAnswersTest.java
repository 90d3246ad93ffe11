package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.image.BufferedImage;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.PixelSource.ImageInfo;
import qupath.ext.sectio.client.PixelSource.Region;
import qupath.ext.sectio.client.wire.PixelRequest;
import qupath.ext.sectio.client.wire.Pixels;

class PixelAnswersTest {

    @Test
    void coloursAreRedGreenBlueAndTransparencyIsWhite() {
        var picture = new BufferedImage(2, 1, BufferedImage.TYPE_INT_ARGB);
        picture.setRGB(0, 0, 0xFF0A141E);

        assertThat(answer(picture, 2, 1, 1).getRgb().toByteArray()).containsExactly(10, 20, 30, 255, 255, 255);
    }

    @Test
    void nothingIsWhite() {
        assertThat(answer(null, 4, 1, 4).getRgb().toByteArray()).containsExactly(255, 255, 255);
    }

    @ParameterizedTest
    @CsvSource({"62, 62", "63, 63", "64, 63", "1000, 63"})
    void aPictureIsScaledOnlyIfItIsOverAPixelOff(int read, int sent) {
        Pixels pixels = answer(new BufferedImage(read, 1, BufferedImage.TYPE_3BYTE_BGR), 1000, 16, 16);

        assertThat(pixels.getWidth()).isEqualTo(sent);
        assertThat(pixels.getRgb().toByteArray()).hasSize(3 * sent).containsOnly(0);
    }

    @ParameterizedTest
    @CsvSource({"5001, 1, 1", "4294967297, 1, 1", "0, 1, 1", "5000, 5000, 1", "9, 9, 0.5", "9, 9, NaN"})
    void anImpossibleRequestIsRefused(long width, long height, double downsample) {
        assertFails("outside the image", () -> answer(null, width, height, downsample));
    }

    private static Pixels answer(BufferedImage picture, long width, long height, double downsample) {
        var source = new PixelSource() {
            @Override
            public ImageInfo info() {
                return new ImageInfo(5000, 5000, 1, 1, List.of(1.0), 0, 0, false);
            }

            @Override
            public int parallelism() {
                return 1;
            }

            @Override
            public BufferedImage read(Region region) {
                return picture;
            }
        };
        return PixelAnswers.answer(
                PixelRequest.newBuilder().setWidth(width).setHeight(height).setDownsample(downsample).build(),
                source);
    }
}
