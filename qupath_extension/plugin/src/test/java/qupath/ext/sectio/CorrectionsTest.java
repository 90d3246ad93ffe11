package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.objects.Inventory;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;

class CorrectionsTest {
    private final Scene scene = Scene.scored();
    private final ImageData<BufferedImage> imageData = scene.imageData();
    private final AtomicInteger changes = new AtomicInteger();

    @Test
    void mergingKeepsChildrenNotesMeasurementsAndScores() {
        PathObject cell = PathObjects.createDetectionObject(Slides.box(205, 5, 206, 6));
        scene.section(2).addChildObject(cell);
        scene.section(2).setName("Deep level");
        scene.section(1).getMeasurementList().put("H-score", 120);
        scene.section(2).getMeasurementList().putAll(Map.of("H-score", 80, "Grade", 2));
        scene.hierarchy().addListener(event -> changes.incrementAndGet());

        PathObject merged = Corrections.merge(imageData, List.of(scene.section(2), scene.section(1)));

        assertThat(changes).hasValue(1);
        assertThat(Inventory.of(scene.hierarchy()).sections()).containsExactly(merged);
        assertThat(merged.getMeasurements()).containsAllEntriesOf(Map.of("Area mm^2", 2.0, "Fragments", 2.0,
                "H-score", 120.0, "H-score (Deep level)", 80.0, "Grade", 2.0, "Tumor score", 0.9));
        assertThat(merged.getName()).isEqualTo("Deep level");
        assertThat(cell.getParent()).isSameAs(merged);
        assertThat(scene.slideScores().tumorFraction()).isCloseTo(0.3 / 1.8, within(1e-9));
        assertThat(scene.plan().kept).containsExactly(merged);
    }

    @Test
    void splittingSharesOutTissueScoresAndCells() {
        PathObject cell = PathObjects.createDetectionObject(Slides.box(5, 90, 6, 91));
        scene.section(1).addChildObject(cell);
        PathObject line = Slides.line(imageData, -10, 25, 110, 25);
        scene.hierarchy().addListener(event -> changes.incrementAndGet());

        List<PathObject> halves = Corrections.split(imageData, line);

        assertThat(changes).hasValue(1);
        assertThat(line.getParent()).isNull();
        assertThat(halves).extracting(half -> half.getMeasurementList().get("Area mm^2")).containsExactly(0.25, 0.75);
        assertThat(Inventory.of(scene.hierarchy()).sections()).extracting(PathObject::getName)
                .containsExactly("Section 1", "Section 2", "Section 3");
        assertThat(halves).extracting(half -> (float) half.getMeasurementList().get("Tumor area mm^2"))
                .containsExactly(0.075f, 0.225f);
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.9);
        assertThat(cell.getParent()).isSameAs(halves.getLast());
    }

    @Test
    void aRefusedCorrectionChangesNothing() {
        PathObject stub = Slides.line(imageData, -10, 25, 50, 25);
        scene.hierarchy().addListener(event -> changes.incrementAndGet());
        assertFails("glass", () -> Corrections.split(imageData, stub));
        assertFails("Draw a line", () -> Corrections.split(imageData, scene.section(1)));
        assertFails("two or more", () -> Corrections.merge(imageData, List.of(scene.section(1), stub)));
        assertThat(changes).hasValue(0);
        assertThat(scene.slideScores().tumorScore()).isNotNull();
    }

    @Test
    void renumberingClosesGapsAndLeavesSectionsUntouched() {
        scene.hierarchy().removeObject(scene.section(1), true);
        Corrections.renumber(imageData);
        assertThat(scene.section(1).getName()).isEqualTo("Section 1");
        assertThat(scene.slideScores().tumorScore()).isZero();
        assertThat(scene.plan().replaced).hasSize(1);
    }
}
