package qupath.ext.sectio.client.sections;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.locationtech.jts.algorithm.Orientation;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.LineSegment;
import org.locationtech.jts.geom.LineString;
import org.locationtech.jts.geom.MultiPolygon;
import org.locationtech.jts.geom.Polygon;
import org.locationtech.jts.linearref.LengthIndexedLine;
import org.locationtech.jts.operation.buffer.BufferOp;
import org.locationtech.jts.operation.buffer.BufferParameters;
import org.locationtech.jts.operation.overlayng.OverlayNG;
import org.locationtech.jts.operation.overlayng.OverlayNGRobust;
import org.locationtech.jts.operation.polygonize.Polygonizer;

/** Divides a section in two along a line that the user drew. */
public final class Splitting {
    /** A line that starts or stops just inside the tissue still counts as drawn across it. */
    private static final double OVERSHOOT = 0.05;
    private static final double SIDE_WIDTH_PX = 1;

    private Splitting() {
    }

    /** Returns how much of a line runs through an outline or between its fragments, in pixels. */
    public static double lengthAcross(Geometry outline, LineString line) {
        return OverlayNGRobust.overlay(outline.convexHull(), line, OverlayNG.INTERSECTION).getLength();
    }

    /**
     * Cuts the fragments that the line crosses, and gives each other fragment to the side that it lies on.
     *
     * @return the two sides, or nothing if the line ends in the tissue or has tissue on one side only
     */
    public static List<MultiPolygon> split(Geometry outline, LineString drawn) {
        if (drawn.getLength() == 0) {
            return List.of();
        }
        LineString line = endsIn(outline, drawn) ? lengthened(drawn) : drawn;
        if (endsIn(outline, line)) {
            return List.of();
        }
        Geometry leftSide = side(line, SIDE_WIDTH_PX);
        Geometry rightSide = side(line, -SIDE_WIDTH_PX);
        var left = new ArrayList<Polygon>();
        var right = new ArrayList<Polygon>();
        for (Polygon piece : cut(outline, line)) {
            double lead = Shapes.intersection(piece, leftSide).getArea()
                    - Shapes.intersection(piece, rightSide).getArea();
            boolean isLeft = lead == 0 ? isLeftOf(line, piece.getInteriorPoint().getCoordinate()) : lead > 0;
            (isLeft ? left : right).add(piece);
        }
        return left.isEmpty() || right.isEmpty() ? List.of() : List.of(Shapes.union(left), Shapes.union(right));
    }

    private static boolean endsIn(Geometry outline, LineString line) {
        return !line.isClosed() && (outline.contains(line.getStartPoint()) || outline.contains(line.getEndPoint()));
    }

    private static LineString lengthened(LineString line) {
        var along = new LengthIndexedLine(line);
        double step = OVERSHOOT * line.getLength();
        var points = new ArrayList<>(List.of(line.getCoordinates()));
        points.addFirst(new LineSegment(along.extractPoint(step), points.getFirst()).pointAlong(2));
        points.addLast(new LineSegment(along.extractPoint(-step), points.getLast()).pointAlong(2));
        return Shapes.FACTORY.createLineString(points.toArray(Coordinate[]::new));
    }

    private static List<Polygon> cut(Geometry outline, LineString line) {
        var polygonizer = new Polygonizer();
        polygonizer.add(OverlayNG.overlay(outline.getBoundary(), line, OverlayNG.UNION, Shapes.GRID));
        Collection<?> faces = polygonizer.getPolygons();
        return faces.stream().map(Polygon.class::cast)
                .filter(face -> outline.contains(face.getInteriorPoint())).toList();
    }

    private static Geometry side(LineString line, double width) {
        var oneSide = new BufferParameters();
        oneSide.setSingleSided(true);
        return Shapes.clean(BufferOp.bufferOp(line, width, oneSide));
    }

    private static boolean isLeftOf(LineString line, Coordinate point) {
        var along = new LengthIndexedLine(line);
        double nearest = along.project(point);
        // A chord, since the last few pixels of a freehand line can point anywhere.
        double reach = OVERSHOOT * line.getLength();
        Coordinate before = along.extractPoint(Math.max(0, nearest - reach));
        return Orientation.index(before, along.extractPoint(nearest + reach), point) == Orientation.LEFT;
    }
}
