package qupath.ext.sectio.client.rpc;

import com.google.protobuf.UnsafeByteOperations;
import java.awt.Graphics2D;
import java.awt.RenderingHints;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferByte;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.PixelSource.ImageInfo;
import qupath.ext.sectio.client.PixelSource.Region;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.wire.PixelRequest;
import qupath.ext.sectio.client.wire.Pixels;

/** Reads the pixels that the server asks for. */
final class PixelAnswers {

    private static final int MAX_BYTES = 4 << 20;

    static Pixels answer(PixelRequest request, PixelSource source) {
        ImageInfo image = source.info();
        double downsample = request.getDownsample();
        int width = (int) Math.max(1, Math.round(request.getWidth() / downsample));
        int height = (int) Math.max(1, Math.round(request.getHeight() / downsample));
        boolean inside = request.getX() >= 0 && request.getY() >= 0 && request.getWidth() > 0 && request.getHeight() > 0
                && request.getWidth() <= image.width() - request.getX()
                && request.getHeight() <= image.height() - request.getY();
        if (!inside || !(downsample >= 1) || (image.sixteenBit() ? 6.0 : 3.0) * width * height > MAX_BYTES) {
            throw Statuses.malformed("it asked for pixels outside the image, or for too many at once");
        }
        BufferedImage picture = read(source, new Region((int) request.getX(), (int) request.getY(),
                (int) request.getWidth(), (int) request.getHeight(), downsample));
        // The protocol allows for a reader that rounds the other way, and scaling by one pixel would only blur.
        if (picture != null && Math.abs(picture.getWidth() - request.getWidth() / downsample) <= 1
                && Math.abs(picture.getHeight() - request.getHeight() / downsample) <= 1) {
            width = picture.getWidth();
            height = picture.getHeight();
        }
        byte[] rgb = image.sixteenBit() ? samples(picture, width, height) : rgbOnWhite(picture, width, height);
        return Pixels.newBuilder().setId(request.getId()).setWidth(width).setHeight(height)
                .setRgb(UnsafeByteOperations.unsafeWrap(rgb)).build();
    }

    private static BufferedImage read(PixelSource source, Region region) {
        try {
            return source.read(region);
        } catch (IOException | RuntimeException e) {
            throw new SectioException("The image cannot be read near x=" + region.x() + ", y="
                    + region.y() + " (" + Objects.requireNonNullElse(e.getMessage(), e.toString())
                    + "). Check that its file is whole and within reach.", e);
        }
    }

    /** From the raster, as such a picture's own RGB values are display colours. */
    private static byte[] samples(BufferedImage picture, int width, int height) {
        var bytes = ByteBuffer.allocate(6 * width * height).order(ByteOrder.LITTLE_ENDIAN);
        int[] pixel = {0xFFFF, 0xFFFF, 0xFFFF};
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                if (picture != null) {
                    picture.getRaster()
                            .getPixel(x * picture.getWidth() / width, y * picture.getHeight() / height, pixel);
                }
                bytes.putShort((short) pixel[0]).putShort((short) pixel[1]).putShort((short) pixel[2]);
            }
        }
        return bytes.array();
    }

    private static byte[] rgbOnWhite(BufferedImage picture, int width, int height) {
        var canvas = new BufferedImage(width, height, BufferedImage.TYPE_3BYTE_BGR);
        byte[] samples = ((DataBufferByte) canvas.getRaster().getDataBuffer()).getData();
        Arrays.fill(samples, (byte) 0xFF);
        Graphics2D graphics = canvas.createGraphics();
        graphics.setRenderingHint(RenderingHints.KEY_INTERPOLATION, RenderingHints.VALUE_INTERPOLATION_BILINEAR);
        graphics.drawImage(picture, 0, 0, width, height, null);
        graphics.dispose();
        // Java draws quickly only in this order, blue first.
        for (int index = 0; index < samples.length; index += 3) {
            byte blue = samples[index];
            samples[index] = samples[index + 2];
            samples[index + 2] = blue;
        }
        return samples;
    }
}
