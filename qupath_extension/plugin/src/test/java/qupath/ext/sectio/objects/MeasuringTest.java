package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.lib.common.ColorTools;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;

class MeasuringTest {
    private final Scene scene = Scene.scored();
    private final ImageData<BufferedImage> imageData = scene.imageData();
    private final PathObject root = scene.hierarchy().getRootObject();

    @Test
    void theSlideIsSummedUpFromItsSections() {
        assertThat(root.getMeasurements()).containsEntry("Tumor score", 0.9).containsEntry("Tumor cut-off", 0.5)
                .containsEntry("Usable area mm^2", 1.9).containsEntry("Hair area mm^2", 0.1)
                .containsEntry("Stroma: Desmoplastic area mm^2", 0.1);
        assertThat(scene.slideScores().tumorFraction()).isCloseTo(0.3 / 1.8, within(1e-9));
        assertThat(Measuring.update(imageData).flags()).containsExactly("suspicious", "dim");
        assertThat(scene.focus(1).getPathClass().getColor()).isEqualTo(ColorTools.packRGB(200, 0, 0));

        scene.hierarchy().removeObject(scene.section(1), false);

        assertThat(scene.slideScores().tumorScore()).isZero();
        assertThat(scene.foci()).isEmpty();
        assertThat(Measuring.update(imageData).flags()).containsExactly("dim");
    }

    @Test
    void aBrushClickElsewhereMovesNoOtherNumber() {
        Map<String, Number> focus = Map.copyOf(scene.focus(1).getMeasurements());
        Slides.brush(imageData, scene.mucosa(),
                Shapes.minus(Scene.strip(20, 90), Slides.box(50, 50, 60, 60).getGeometry()));

        assertThat(scene.slideScores().areas().get("Tumor")).isCloseTo(0.3, within(1e-12));
        assertThat(scene.section(1).getMeasurements()).containsEntry("Mucosa area mm^2", 0.69)
                .containsEntry("Tumor score", 0.9).containsEntry("Largest tumor focus mm^2", 0.2);
        assertThat(scene.focus(1).getMeasurements()).isEqualTo(focus);
        assertThat(Tags.isScoredAsCorrected(scene.section(1))).isTrue();
    }

    @Test
    void aSmallerOutlineKeepsWhatLiesInIt() {
        Slides.brush(imageData, scene.section(1), Scene.strip(50, 100));

        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.3);
        assertThat(scene.section(1).getMeasurements()).containsEntry("Area mm^2", 0.5)
                .containsEntry("Tumor area mm^2", 0.1).containsEntry("Tumor cut-off", 0.5);
        assertThat(scene.foci()).extracting(Focus::number).containsExactly(2);
    }

    @Test
    void tissueThatWasNeverScoredDoesNotPassForBenignHoweverSlowlyItIsAdded() {
        Slides.brush(imageData, scene.section(2), Scene.strip(197, 300));
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.9);

        Slides.brush(imageData, scene.section(2), Scene.strip(194, 300));
        assertThat(scene.slideScores().notScored()).startsWith("Section 2").contains("Segment again");
        assertThat(root.getMeasurements()).doesNotContainKeys("Tumor score", "Tumor area mm^2");
        assertThat(scene.section(2).getMeasurements()).doesNotContainKeys("Tumor score", "Mucosa area mm^2");

        scene.run();
        assertThat(scene.section(2).getMeasurements()).containsEntry("Tumor score", 0.0)
                .containsEntry("Area mm^2", 1.06);
    }

    @Test
    void aSectionWhoseRegionsAreAllDeletedHasNoScore() {
        scene.hierarchy().removeObjects(Inventory.of(scene.hierarchy()).regionsOf(scene.section(1)), true);
        assertThat(scene.slideScores().tumorScore()).isNull();
        assertThat(scene.section(1).getMetadata().get("sectio.not_scored")).contains("deleted");
    }

    @ParameterizedTest
    @ValueSource(strings = {"Ignore*", "Pen*", "Fold*", "Hair*"})
    void aMarkOverAFocusLeavesItOutAtOnceAndInTheNextRun(String mark) {
        Slides.draw(imageData, Slides.box(0, 0, 30, 100), mark);

        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.3);
        assertThat(Measuring.update(imageData).usableAreaMm2()).isCloseTo(1.6, within(1e-9));
        assertThat(Focus.mostSuspicious(scene.foci()).orElseThrow().number()).isEqualTo(2);
        assertThat(scene.plan().scope.excluded()).singleElement().matches(area -> area.getArea() == 3000);
    }

    @Test
    void tissueInTwoSectionsCountsOnce() {
        Slides.draw(imageData, Slides.box(50, 0, 150, 100), "Tissue");

        assertThat(Measuring.update(imageData).sections()).extracting(SlideMeasures.Section::areaMm2)
                .containsExactly(0.5, 1.0, 1.0);
        assertThat(scene.plan().scope.fixed()).hasSize(1);

        Slides.brush(imageData, scene.section(1), Scene.strip(0, 101));
        assertThat(Measuring.update(imageData).tissueAreaMm2()).isCloseTo(2.5, within(1e-9));
        assertThat(scene.plan().scope.fixed()).extracting(each -> each.geometry().getArea())
                .containsExactly(5000.0, 10_000.0);
    }

    @Test
    void theUsersOwnAreasAreNeverTakenForSectios() {
        List.of(root, scene.section(1)).forEach(each -> each.getMeasurementList().put("Ulcer area mm^2", 7));
        scene.focus(2).setClassification("Mucosa");
        scene.run();

        assertThat(scene.slideScores().areas()).containsOnlyKeys("Hair*", "Tumor", "Mucosa", Scene.DESMOPLASTIC);
        assertThat(List.of(root, scene.section(1)))
                .allMatch(each -> each.getMeasurementList().get("Ulcer area mm^2") == 7);
    }

    @Test
    void aDrawnSectionIsNumberedAndTheSlideAwaitsItsScore() {
        PathObject drawn = Slides.draw(imageData, Slides.box(0, 150, 10, 160), "Tissue");

        assertThat(scene.slideScores().notScored()).startsWith("Section 3");
        assertThat(drawn.getName()).isEqualTo("Section 3");
    }

    @Test
    void aNewPixelSizeIsFollowed() {
        assertThat(Measuring.update(Slides.withPixelSize(imageData, 5)).tissueAreaMm2()).isEqualTo(0.5);
        assertThat(scene.slideScores().tumorScore()).isNull();
    }

    @Test
    void anImageThatSectioNeverSawIsLeftAlone() {
        var image = new BufferedImage(9, 9, BufferedImage.TYPE_INT_RGB);
        var other = Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("b", image)), 1);
        PathObject tissue = Slides.draw(other, Slides.box(0, 0, 5, 5), "Tissue");

        assertThat(ImageState.of(other).measures()).isEmpty();
        assertThat(tissue.getName()).isNull();
    }
}
