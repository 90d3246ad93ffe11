package qupath.ext.sectio.objects;

import java.awt.Graphics2D;
import java.awt.geom.AffineTransform;
import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import javax.imageio.ImageIO;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.lib.images.ImageData;
import qupath.lib.roi.GeometryTools;

/**
 * The model's probability of Tumor. It is a property of the image, so it is saved with it and does not burden Undo.
 *
 * @param png grey, in 255ths, from the image's top left corner
 * @param cellWidth with {@code cellHeight}, in the image's pixels
 */
public record HeatMap(byte[] png, double cellWidth, double cellHeight) {
    private static final String PNG = "sectio.heat_map";
    private static final String CELL = "sectio.heat_map.cell";
    private static final String MODEL = "sectio.heat_map.model";

    /** Returns an image's, unless Undo has taken back the scores that it belongs to. */
    static Optional<HeatMap> of(ImageData<?> imageData, List<String> models) {
        return imageData.getProperty(PNG) instanceof byte[] png && imageData.getProperty(CELL) instanceof double[] cell
                && imageData.getProperty(MODEL) instanceof String model && models.contains(model)
                ? Optional.of(new HeatMap(png, cell[0], cell[1])) : Optional.empty();
    }

    /** Returns the map after a run, which leaves what lies outside its selection as it was. */
    static Optional<HeatMap> after(ImageData<?> imageData, SlideResult result, Selection selection) {
        PixelSize pixel = Measuring.pixelSize(imageData);
        return result.heatMap().map(found -> {
            var fresh = new HeatMap(found.png(), found.umPerPx() / pixel.umX(), found.umPerPx() / pixel.umY());
            return of(imageData, List.of(result.model(Task.TUMOR))).filter(old -> !selection.isWholeSlide())
                    .map(old -> fresh.over(old, selection.area())).orElse(fresh);
        });
    }

    void store(ImageData<?> imageData, String model) {
        imageData.setProperty(PNG, png);
        imageData.setProperty(CELL, new double[] {cellWidth, cellHeight});
        imageData.setProperty(MODEL, model);
    }

    public BufferedImage picture() {
        try {
            return ImageIO.read(new ByteArrayInputStream(png));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private HeatMap over(HeatMap old, Geometry area) {
        BufferedImage picture = picture();
        Graphics2D graphics = picture.createGraphics();
        graphics.scale(1 / cellWidth, 1 / cellHeight);
        var whole = new Envelope(0, picture.getWidth() * cellWidth, 0, picture.getHeight() * cellHeight);
        graphics.clip(GeometryTools.geometryToShape(Shapes.minus(area.getFactory().toGeometry(whole), area)));
        graphics.drawImage(old.picture(), AffineTransform.getScaleInstance(old.cellWidth, old.cellHeight), null);
        graphics.dispose();
        var bytes = new ByteArrayOutputStream();
        try {
            ImageIO.write(picture, "png", bytes);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new HeatMap(bytes.toByteArray(), cellWidth, cellHeight);
    }
}
