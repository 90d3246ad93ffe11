package qupath.ext.sectio.client;

import java.util.Map;
import org.locationtech.jts.geom.Geometry;

/**
 * A classified shape: a section's tissue, a pen mark, or a tissue class inside a section.
 *
 * @param geometry a Polygon or a MultiPolygon, in double precision
 * @param color as 0xRRGGBB
 * @param measurements named as users see them, in the order to show them
 */
public record Outline(Geometry geometry, String className, int color, Map<String, Double> measurements) {
}
