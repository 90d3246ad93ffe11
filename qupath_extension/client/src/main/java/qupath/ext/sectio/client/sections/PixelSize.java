package qupath.ext.sectio.client.sections;

import org.locationtech.jts.geom.Geometry;

/** The size of a full-resolution pixel, in µm. */
public record PixelSize(double umX, double umY) {
    /** Converts an area in pixels. */
    public double toMm2(double pixels) {
        return pixels * umX * umY / 1e6;
    }

    public double areaMm2(Geometry geometry) {
        return toMm2(geometry.getArea());
    }
}
