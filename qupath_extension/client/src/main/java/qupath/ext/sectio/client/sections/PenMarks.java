package qupath.ext.sectio.client.sections;

import com.google.common.base.Suppliers;
import java.util.List;
import java.util.function.Supplier;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.operation.overlayng.OverlayNG;
import org.locationtech.jts.operation.overlayng.OverlayNGRobust;

/**
 * Measures corrected sections against a slide's pen marks.
 *
 * <p>Once pen is cut out, an outline no longer holds the tissue that lay under it. That tissue is therefore carried
 * through corrections as a depth: its area over the length of the edge that it left in the outline.
 */
public final class PenMarks {
    /** An outline this close to pen was cut along it. */
    private static final double CONTACT_PX = 1;
    private static final double SMALLEST_FRAGMENT_MM2 = 0.005;

    private final Geometry pen;
    private final PixelSize pixel;
    private final Supplier<Geometry> rim;

    public PenMarks(Geometry pen, PixelSize pixel) {
        this.pen = pen;
        this.pixel = pixel;
        rim = Suppliers.memoize(() -> pen.getBoundary().buffer(CONTACT_PX, 1));
    }

    /** Returns the depth, in mm² for each pixel of edge, with which {@link #areaMm2} gives a known pen area. */
    public double depth(Geometry outline, double penAreaMm2) {
        double edge = edge(outline);
        return edge == 0 ? 0 : Math.max(0, penAreaMm2 - areaMm2(outline, 0)) / edge;
    }

    /** Returns the tissue under pen: what the outline holds, and its share of what was cut out. */
    public double areaMm2(Geometry outline, double depth) {
        return pixel.areaMm2(Shapes.intersection(outline, pen)) + (depth == 0 ? 0 : depth * edge(outline));
    }

    /** Counts the fragments. Parts that only pen keeps apart are one, and crumbs are none. */
    public int fragments(Geometry outline) {
        Geometry solid = Shapes.of(
                Shapes.parts(outline).stream().filter(part -> pixel.areaMm2(part) >= SMALLEST_FRAGMENT_MM2).toList());
        if (solid.getNumGeometries() < 2) {
            return 1;
        }
        Geometry joined = Shapes.union(List.of(solid, pen, rim.get()));
        return (int) Shapes.parts(joined).stream().filter(solid::intersects).count();
    }

    private double edge(Geometry outline) {
        return OverlayNGRobust.overlay(outline.getBoundary(), rim.get(), OverlayNG.INTERSECTION).getLength();
    }
}
