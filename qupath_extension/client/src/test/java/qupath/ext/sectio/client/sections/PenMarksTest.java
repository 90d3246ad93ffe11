package qupath.ext.sectio.client.sections;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.locationtech.jts.geom.Geometry;

class PenMarksTest {
    private static final Geometry TISSUE = ShapesTest.box(0, 0, 1000, 1000);
    private static final Geometry STROKE = ShapesTest.box(400, -100, 500, 1100);
    private static final Geometry CUT_OUT = Shapes.minus(TISSUE, STROKE);

    private final PenMarks pen = new PenMarks(STROKE, new PixelSize(2, 0.5));

    @Test
    void tissueThatWasCutOutIsSharedOutWithTheOutline() {
        double depth = pen.depth(CUT_OUT, 0.1);
        assertThat(pen.areaMm2(CUT_OUT, depth)).isCloseTo(0.1, within(1e-9));
        assertThat(pen.areaMm2(Shapes.intersection(CUT_OUT, ShapesTest.box(0, 0, 1000, 250)), depth))
                .isCloseTo(0.025, within(1e-3));
    }

    @Test
    void tissuePaintedBackUnderPenCountsOnce() {
        assertThat(pen.areaMm2(TISSUE, pen.depth(CUT_OUT, 0.1))).isCloseTo(0.1, within(1e-3));
    }

    @Test
    void penMakesNoFragmentsButATearDoes() {
        assertThat(pen.fragments(CUT_OUT)).isOne();
        assertThat(pen.fragments(Shapes.minus(CUT_OUT, ShapesTest.box(700, 0, 720, 1000)))).isEqualTo(2);
        assertThat(pen.fragments(Shapes.union(List.of(CUT_OUT, ShapesTest.box(2000, 0, 2010, 10))))).isOne();
    }
}
