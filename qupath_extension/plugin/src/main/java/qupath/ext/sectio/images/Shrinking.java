package qupath.ext.sectio.images;

import java.awt.Color;
import java.awt.Graphics2D;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferInt;
import qupath.lib.common.ColorTools;

/** Shrinks by averaging, where QuPath's bilinear scaling would skip most pixels and give noise. */
final class Shrinking {
    private Shrinking() {
    }

    /** Returns the mean of each square of {@code factor} pixels a side. Transparent pixels count as white. */
    static BufferedImage byAveraging(BufferedImage image, int factor) {
        int width = Math.ceilDiv(image.getWidth(), factor);
        var shrunk = new BufferedImage(width, Math.ceilDiv(image.getHeight(), factor), BufferedImage.TYPE_INT_RGB);
        var band = new BufferedImage(image.getWidth(), factor, BufferedImage.TYPE_INT_RGB);
        int[] pixels = ((DataBufferInt) band.getRaster().getDataBuffer()).getData();
        Graphics2D graphics = band.createGraphics();
        int[] means = new int[width];
        for (int y = 0; y < shrunk.getHeight(); y++) {
            graphics.drawImage(image, 0, -y * factor, Color.WHITE, null);
            int rows = Math.min(factor, image.getHeight() - y * factor);
            for (int x = 0; x < width; x++) {
                int columns = Math.min(factor, image.getWidth() - x * factor);
                means[x] = mean(pixels, x * factor, columns, rows, image.getWidth());
            }
            shrunk.getRaster().setDataElements(0, y, width, 1, means);
        }
        graphics.dispose();
        return shrunk;
    }

    private static int mean(int[] pixels, int left, int columns, int rows, int stride) {
        int count = columns * rows;
        int red = count / 2;
        int green = red;
        int blue = red;
        for (int row = 0; row < rows; row++) {
            for (int column = 0; column < columns; column++) {
                int rgb = pixels[row * stride + left + column];
                red += ColorTools.red(rgb);
                green += ColorTools.green(rgb);
                blue += ColorTools.blue(rgb);
            }
        }
        return ColorTools.packRGB(red / count, green / count, blue / count);
    }
}
