package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Coordinate;
import qupath.ext.sectio.Corrections;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.Slides;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;

class CutsTest {
    private final Scene scene = Scene.scored();

    @Test
    void aSpotIsFoundOnTheOtherCutWhicheverIsBest() {
        assertThat(spotOnSecond(10, 20)).isEqualTo(new Coordinate(280, 10));
        assertThat(pieces()).containsExactly("1 best", "1");
        assertThat(Measuring.update(scene.imageData()).total().values())
                .containsEntry("tissue_area_mm2", 2.0).containsEntry("best_tissue_area_mm2", 1.0);

        Slides.draw(scene.imageData(), Slides.box(0, 0, 50, 100), "Fold*");

        assertThat(pieces()).containsExactly("1", "1 best");
        assertThat(spotOnSecond(10, 20)).isEqualTo(new Coordinate(280, 10));
    }

    @Test
    void aCutThatIsGoneOrGarbledLeavesNoFalseFit() {
        scene.section(2).getMetadata().put("sectio.to_best", "1 0 zero 1 0 0");
        assertThat(Cuts.between(scene.section(1), scene.section(2))).isEmpty();
        scene.hierarchy().removeObject(scene.section(1), true);
        assertThat(pieces()).containsExactly("1 best");
    }

    @Test
    void theSmallerSideOfASplitIsNoLongerThatCut() {
        Corrections.split(scene.imageData(), Slides.line(scene.imageData(), 220, -10, 220, 110));
        assertThat(pieces()).containsExactly("1 best", "2 best", "1");
    }

    @Test
    void theUsersPiecesAndBestCutOutlastSavingAndARun(@TempDir Path folder) throws IOException {
        Sectio sectio = Slides.sectio().build();
        var imageData = Slides.demo();
        List<PathObject> found = sectio.segment(imageData).sections();
        PathObject smaller = Collections.min(found.subList(0, 2), Comparator.comparing(cut -> cut.getROI().getArea()));
        Corrections.joinCuts(imageData, found);
        Corrections.partCuts(imageData, found.subList(2, 3));
        Corrections.chooseBestCut(imageData, smaller);
        List<String> chosen = pieces(imageData);
        assertThat(chosen).containsExactlyInAnyOrder("1 best", "1", "2 best").endsWith("2 best");

        imageData = Slides.saved(imageData, folder);
        List<PathObject> again = sectio.segment(imageData).sections();

        assertThat(pieces(imageData)).isEqualTo(chosen);
        assertThat(again.get(found.indexOf(smaller)).getMetadata()).containsEntry("sectio.best", "yes");
    }

    @Test
    void aJoinedCutIsAlignedAndARunInsideASelectionKeepsThat() throws IOException {
        BufferedImage demo = Slides.demo().getServer().readRegion(2, 100, 200, 1100, 950);
        var twice = new BufferedImage(2 * demo.getWidth(), demo.getHeight(), BufferedImage.TYPE_INT_RGB);
        var graphics = twice.createGraphics();
        graphics.drawImage(demo, 0, 0, null);
        graphics.rotate(Math.PI, demo.getWidth(), demo.getHeight() / 2.0);
        graphics.drawImage(demo, 0, 0, null);
        var imageData = Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("twice", twice)), 8);
        Sectio sectio = Slides.sectio().minSectionMm2(2).build();
        sectio.segment(imageData);
        List<PathObject> cuts = sectio.segment(imageData, List.of(Slides.draw(
                imageData, Slides.box(0, 0, demo.getWidth(), demo.getHeight()), null))).sections();
        assertThat(Cuts.between(cuts.getFirst(), cuts.getLast())).isPresent();

        Corrections.partCuts(imageData, cuts);
        Corrections.joinCuts(imageData, cuts);
        assertThat(Cuts.between(cuts.getFirst(), cuts.getLast())).isEmpty();
        sectio.align(imageData);

        Coordinate spot = Cuts.between(cuts.getFirst(), cuts.getLast()).orElseThrow()
                .transform(new Coordinate(200, 200), new Coordinate());
        assertThat(spot.distance(new Coordinate(twice.getWidth() - 200, twice.getHeight() - 200))).isLessThan(5);
    }

    private Coordinate spotOnSecond(double x, double y) {
        return Cuts.between(scene.section(1), scene.section(2)).orElseThrow()
                .transform(new Coordinate(x, y), new Coordinate());
    }

    private List<String> pieces() {
        return pieces(scene.imageData());
    }

    private static List<String> pieces(ImageData<BufferedImage> imageData) {
        return Measuring.update(imageData).sections().stream()
                .map(section -> section.facts().piece() + (section.facts().best() ? " best" : "")).toList();
    }
}
