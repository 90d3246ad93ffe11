package qupath.ext.sectio.client;

import java.util.List;
import org.locationtech.jts.geom.Geometry;

/**
 * A reviewed image to learn from.
 *
 * @param caseId images of one case are held out together; if empty, the image is a case of its own
 */
public record TrainingImage(String name, String caseId, PixelSource pixels, List<Label> labels) {

    /** One annotation, a Polygon or a MultiPolygon. Each of class "Tissue" is one section. */
    public record Label(String className, Geometry geometry) {
    }
}
