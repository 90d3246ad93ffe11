package qupath.ext.sectio.client.sections;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.locationtech.jts.geom.CoordinateFilter;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.geom.MultiPolygon;
import org.locationtech.jts.geom.Polygon;
import org.locationtech.jts.geom.PrecisionModel;
import org.locationtech.jts.geom.prep.PreparedGeometry;
import org.locationtech.jts.geom.prep.PreparedGeometryFactory;
import org.locationtech.jts.geom.util.GeometryFixer;
import org.locationtech.jts.geom.util.PolygonExtracter;
import org.locationtech.jts.operation.overlayng.OverlayNG;
import org.locationtech.jts.operation.overlayng.OverlayNGRobust;
import org.locationtech.jts.operation.overlayng.UnaryUnionNG;

/** Operations on areas. Every result is a valid, possibly empty MultiPolygon. */
public final class Shapes {
    static final GeometryFactory FACTORY = new GeometryFactory();
    static final PrecisionModel GRID = new PrecisionModel(100);

    private Shapes() {
    }

    /** Returns the polygonal parts of any geometry, valid on QuPath's grid of 0.01 px. Overlaps are united. */
    public static MultiPolygon clean(Geometry geometry) {
        // The copy has double coordinates, whereas QuPath's own geometries have floats.
        var polygons = (MultiPolygon) FACTORY.createGeometry(of(parts(geometry)));
        polygons.apply((CoordinateFilter) GRID::makePrecise);
        polygons.geometryChanged();
        return polygons.isValid() ? polygons : of(parts(UnaryUnionNG.union(GeometryFixer.fix(polygons), GRID)));
    }

    /** Unites valid geometries. */
    public static MultiPolygon union(Collection<? extends Geometry> geometries) {
        if (geometries.size() < 2) {
            return of(geometries.stream().flatMap(geometry -> parts(geometry).stream()).toList());
        }
        return of(parts(UnaryUnionNG.union(List.<Geometry>copyOf(geometries), FACTORY, GRID)));
    }

    /** Subtracts one valid geometry from another. */
    public static MultiPolygon minus(Geometry geometry, Geometry other) {
        return overlay(geometry, other, OverlayNG.DIFFERENCE);
    }

    public static MultiPolygon intersection(Geometry geometry, Geometry other) {
        return overlay(geometry, other, OverlayNG.INTERSECTION);
    }

    /** Returns the polygons that are not empty, however deeply the geometry nests them. */
    public static List<Polygon> parts(Geometry geometry) {
        var parts = new ArrayList<Polygon>();
        PolygonExtracter.getPolygons(geometry, parts);
        parts.removeIf(Geometry::isEmpty);
        return parts;
    }

    static MultiPolygon of(List<Polygon> parts) {
        return FACTORY.createMultiPolygon(parts.toArray(Polygon[]::new));
    }

    /** A class has thousands of parts, and only those that the other's border touches need the slow overlay. */
    private static MultiPolygon overlay(Geometry geometry, Geometry other, int operation) {
        PreparedGeometry prepared = PreparedGeometryFactory.prepare(other);
        boolean keepsInside = operation == OverlayNG.INTERSECTION;
        var kept = new ArrayList<Polygon>();
        var crossed = new ArrayList<Polygon>();
        for (Polygon part : parts(geometry)) {
            boolean isInside = prepared.intersects(part);
            if (isInside && !prepared.containsProperly(part)) {
                crossed.add(part);
            } else if (isInside == keepsInside) {
                kept.add(part);
            }
        }
        if (!crossed.isEmpty()) {
            kept.addAll(parts(OverlayNGRobust.overlay(of(crossed), other, operation)));
        }
        return of(kept);
    }
}
