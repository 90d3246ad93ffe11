package qupath.ext.sectio.client.sections;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.io.ParseException;
import org.locationtech.jts.io.WKTReader;

class ShapesTest {
    static Geometry shape(String wkt) {
        try {
            return new WKTReader().read(wkt);
        } catch (ParseException e) {
            throw new IllegalArgumentException(wkt, e);
        }
    }

    static Geometry box(double left, double top, double right, double bottom) {
        return new GeometryFactory().toGeometry(new Envelope(left, right, top, bottom));
    }

    @Test
    void aBowTieKeepsBothHalves() {
        Geometry cleaned = Shapes.clean(shape("POLYGON ((0 0, 10 10, 10 0, 0 10, 0 0))"));
        assertThat(cleaned.isValid()).isTrue();
        assertThat(cleaned.getArea()).isEqualTo(50);
    }

    @Test
    void aPolygonThatRoundingWouldBreakStaysValid() {
        Geometry original = shape("POLYGON ((0 0, 10 0, 10 10, 5 0.004, 0 10, 0 0))");
        Geometry cleaned = Shapes.clean(original);
        assertThat(cleaned.isValid()).isTrue();
        assertThat(cleaned.getCoordinates()).noneMatch(point -> point.y == 0.004);
        assertThat(original.getCoordinates()).anyMatch(point -> point.y == 0.004);
    }

    @Test
    void shapesThatOnlyTouchShareNoArea() {
        assertThat(Shapes.intersection(box(0, 0, 1, 1), box(1, 0, 2, 1)).isEmpty()).isTrue();
        assertThat(Shapes.union(List.of(box(0, 0, 1, 1), box(1, 0, 2, 1))).getNumGeometries()).isOne();
    }
}
