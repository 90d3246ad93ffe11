package qupath.ext.sectio.client.rpc;

import com.google.protobuf.UnsafeByteOperations;
import java.awt.Color;
import java.awt.Graphics2D;
import java.awt.RenderingHints;
import java.awt.image.BufferedImage;
import java.awt.image.Raster;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Objects;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.PixelSource.ImageInfo;
import qupath.ext.sectio.client.PixelSource.Region;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.wire.PixelRequest;
import qupath.ext.sectio.client.wire.Pixels;

/** Reads the pixels that the server asks for. */
final class PixelAnswers {

    private static final int MAX_BYTES = 4 << 20;

    private PixelAnswers() {
    }

    static Pixels answer(PixelRequest request, List<PixelSource> sources) {
        if (request.getImage() < 0 || request.getImage() >= sources.size()) {
            throw Statuses.malformed("it asked for an image that was not offered");
        }
        PixelSource source = sources.get(request.getImage());
        Region region = region(request, source.info());
        BufferedImage picture = read(source, region);
        // The protocol allows for a reader that rounds the other way, and scaling by one pixel would only blur.
        boolean fits = picture != null && Math.abs(picture.getWidth() - region.width() / region.downsample()) <= 1
                && Math.abs(picture.getHeight() - region.height() / region.downsample()) <= 1;
        int width = fits ? picture.getWidth() : region.outputWidth();
        int height = fits ? picture.getHeight() : region.outputHeight();
        byte[] rgb = source.info().sixteenBit() ? samples(picture, width, height) : rgbOnWhite(picture, width, height);
        return Pixels.newBuilder().setId(request.getId()).setWidth(width).setHeight(height)
                .setRgb(UnsafeByteOperations.unsafeWrap(rgb)).build();
    }

    private static Region region(PixelRequest request, ImageInfo image) {
        boolean inside = request.getX() >= 0 && request.getY() >= 0 && request.getWidth() > 0 && request.getHeight() > 0
                && request.getWidth() <= image.width() - request.getX()
                && request.getHeight() <= image.height() - request.getY();
        var region = new Region((int) request.getX(), (int) request.getY(),
                (int) request.getWidth(), (int) request.getHeight(), request.getDownsample());
        double bytes = (image.sixteenBit() ? 6.0 : 3.0) * region.outputWidth() * region.outputHeight();
        if (!inside || !(region.downsample() >= 1) || bytes > MAX_BYTES) {
            throw Statuses.malformed("it asked for pixels outside the image, or for too many at once");
        }
        return region;
    }

    private static BufferedImage read(PixelSource source, Region region) {
        try {
            return source.read(region);
        } catch (SectioException e) {
            throw e;
        } catch (IOException | RuntimeException e) {
            throw new SectioException(Kind.UNREADABLE_IMAGE, "The image cannot be read near x=" + region.x() + ", y="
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
        boolean isPlain = picture != null && picture.getType() == BufferedImage.TYPE_INT_RGB
                && picture.getWidth() == width && picture.getHeight() == height;
        Raster raster = (isPlain ? picture : drawnOnWhite(picture, width, height)).getRaster();
        byte[] rgb = new byte[3 * width * height];
        int[] row = new int[width];
        for (int y = 0; y < height; y++) {
            raster.getDataElements(0, y, width, 1, row);
            unpack(row, rgb, 3 * width * y);
        }
        return rgb;
    }

    private static void unpack(int[] packed, byte[] rgb, int start) {
        for (int x = 0; x < packed.length; x++) {
            rgb[start + 3 * x] = (byte) (packed[x] >> 16);
            rgb[start + 3 * x + 1] = (byte) (packed[x] >> 8);
            rgb[start + 3 * x + 2] = (byte) packed[x];
        }
    }

    private static BufferedImage drawnOnWhite(BufferedImage picture, int width, int height) {
        var canvas = new BufferedImage(width, height, BufferedImage.TYPE_INT_RGB);
        Graphics2D graphics = canvas.createGraphics();
        graphics.setColor(Color.WHITE);
        graphics.fillRect(0, 0, width, height);
        if (picture != null) {
            graphics.setRenderingHint(RenderingHints.KEY_INTERPOLATION, RenderingHints.VALUE_INTERPOLATION_BILINEAR);
            graphics.drawImage(picture, 0, 0, width, height, null);
        }
        graphics.dispose();
        return canvas;
    }
}
