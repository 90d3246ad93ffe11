package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.awt.image.BufferedImage;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.locationtech.jts.geom.Envelope;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Slides;
import qupath.lib.common.ColorTools;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;

class MeasuringTest {
    private final Scene scene = Scene.scored();
    private final PathObject root = scene.hierarchy().getRootObject();

    @Test
    void theSlideIsScoredFromItsSections() {
        assertThat(root.getMeasurementList().get("Tumor score")).isCloseTo(0.1, within(1e-9));
        assertThat((Object) scene.slideScores().mostSuspicious()).isEqualTo(new Envelope(0, 20, 0, 100));
        assertThat(scene.tumor().getParent()).isSameAs(scene.section(1));
        assertThat(scene.tumor().getPathClass().getColor()).isEqualTo(ColorTools.packRGB(200, 0, 0));

        scene.hierarchy().removeObject(scene.section(2), false);
        assertThat(scene.slideScores().tumorScore()).isCloseTo(0.2, within(1e-9));
    }

    @Test
    void anEditedOutlineLeavesNoStaleScore() {
        Slides.brush(scene.imageData(), scene.section(1), Slides.box(50, 0, 100, 100).getGeometry());

        assertThat(scene.slideScores().notScored()).contains("Segment again");
        assertThat((Object) scene.slideScores().mostSuspicious()).isNull();
        assertThat(root.getMeasurements()).isEmpty();
        assertThat(scene.section(1).getMeasurements())
                .isEqualTo(Map.of("Area mm^2", 0.5, "Fragments", 1.0, "Pen area mm^2", 0.0));
        assertThat(scene.section(2).getMeasurements()).containsKey("Tumor score");
    }

    @Test
    void theNextRunScoresAnEditedOutline() {
        Slides.brush(scene.imageData(), scene.section(1), Slides.box(0, 0, 100, 101).getGeometry());
        scene.receive(RunPlan.of(scene.imageData(), Selection.WHOLE_SLIDE));
        assertThat(scene.section(1).getMeasurements()).containsEntry("Tumor score", 0.2)
                .containsEntry("Area mm^2", 1.01);
        assertThat(scene.section(1).getChildObjects()).hasSize(2);
    }

    @Test
    void aCorrectedRegionChangesTheScoreAndOutlastsTheNextRun() {
        Slides.brush(scene.imageData(), scene.tumor(), Slides.box(0, 0, 60, 150).getGeometry());
        assertThat(scene.slideScores().tumorScore()).isCloseTo(0.3, within(1e-9));
        assertThat(Tags.isScoredAsCorrected(scene.section(1))).isTrue();

        scene.receive(RunPlan.of(scene.imageData(), Selection.WHOLE_SLIDE));
        assertThat(scene.slideScores().tumorScore()).isCloseTo(0.3, within(1e-9));
    }

    @Test
    void aReclassifiedRegionIsNoLongerSuspicious() {
        scene.tumor().setClassification("Mucosa");
        assertThat(scene.slideScores().tumorScore()).isZero();
        assertThat((Object) scene.slideScores().mostSuspicious()).isNull();
    }

    @Test
    void theUsersOwnTumorAnnotationIsNoPartOfTheScore() {
        Slides.draw(scene.imageData(), Slides.box(210, 10, 290, 90), "Tumor");
        assertThat(scene.slideScores().tumorScore()).isCloseTo(0.1, within(1e-9));
    }

    @Test
    void aDrawnSectionIsNumberedAndTheSlideAwaitsItsScore() {
        PathObject drawn = Slides.draw(scene.imageData(), Slides.box(0, 150, 10, 160), "Tissue");
        assertThat(scene.slideScores().notScored()).startsWith("Section 3 has not been scored");
        assertThat(drawn.getName()).isEqualTo("Section 3");
    }

    @Test
    void aNewPixelSizeIsFollowed() {
        assertThat(Measuring.update(Slides.withPixelSize(scene.imageData(), 5)).tissueAreaMm2()).isEqualTo(0.5);
        assertThat(scene.slideScores().tumorScore()).isNull();
    }

    @Test
    void anImageThatSectioNeverSawIsLeftAlone() {
        var image = new BufferedImage(9, 9, BufferedImage.TYPE_INT_RGB);
        var imageData = Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("b", image)), 1);
        PathObject tissue = Slides.draw(imageData, Slides.box(0, 0, 5, 5), "Tissue");
        assertThat(ImageState.of(imageData).measures()).isEmpty();
        assertThat(tissue.getName()).isNull();
    }
}
