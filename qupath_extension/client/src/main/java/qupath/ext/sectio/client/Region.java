package qupath.ext.sectio.client;

/** A rectangle of full-resolution pixels inside an image, to be shrunk by {@code downsample} (1 or more). */
public record Region(int x, int y, int width, int height, double downsample) {

    /** Returns the width after shrinking. */
    public int outputWidth() {
        return shrink(width);
    }

    /** Returns the height after shrinking. */
    public int outputHeight() {
        return shrink(height);
    }

    private int shrink(int length) {
        return (int) Math.max(1, Math.round(length / downsample));
    }
}
