package qupath.ext.sectio.client.sections;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.LineString;

class SplittingTest {
    private static final Geometry SQUARE = ShapesTest.box(0, 0, 100, 100);

    private static List<Double> areas(Geometry outline, String line) {
        return Splitting.split(outline, (LineString) ShapesTest.shape("LINESTRING (" + line + ")")).stream()
                .map(Geometry::getArea).toList();
    }

    @Test
    void aLineAcrossLosesNoTissue() {
        assertThat(areas(SQUARE, "30 -10, 30 110")).containsExactlyInAnyOrder(3000.0, 7000.0);
    }

    @Test
    void aBentLineIsFollowed() {
        assertThat(areas(SQUARE, "30 -10, 30 50, 110 50")).containsExactlyInAnyOrder(3500.0, 6500.0);
    }

    @Test
    void aLineThatStopsJustShortStillCuts() {
        assertThat(areas(SQUARE, "30 2, 30 98")).containsExactlyInAnyOrder(3000.0, 7000.0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"30 -10, 30 50", "200 0, 200 100", "30 30, 30 30"})
    void aLineThatDividesNothingIsRefused(String line) {
        assertThat(areas(SQUARE, line)).isEmpty();
    }

    @Test
    void aLineBetweenFragmentsPartsThem() {
        Geometry torn = Shapes.union(
                List.of(SQUARE, ShapesTest.box(120, 0, 130, 10), ShapesTest.box(120, 500, 130, 510)));
        assertThat(areas(torn, "110 40, 110 60")).containsExactlyInAnyOrder(10_000.0, 200.0);
    }

    @Test
    void holesStayEmpty() {
        Geometry ring = Shapes.minus(SQUARE, ShapesTest.box(20, 20, 80, 80));
        assertThat(areas(ring, "50 -10, 50 110")).containsExactly(3200.0, 3200.0);
        assertThat(areas(ring, "50 -10, 50 50")).isEmpty();
    }

    @Test
    void onlyTheArmThatTheLineCrossesIsCut() {
        Geometry horseshoe = Shapes.minus(SQUARE, ShapesTest.box(20, 0, 80, 80));
        assertThat(areas(horseshoe, "-10 30, 30 30")).containsExactlyInAnyOrder(600.0, 4600.0);
    }
}
