package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.RunPlan;
import qupath.ext.sectio.objects.Selection;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;

class CorrectionsTest {
    private final Scene scene = Scene.scored();
    private final ImageData<BufferedImage> imageData = scene.imageData();
    private final AtomicInteger changes = new AtomicInteger();

    @Test
    void mergingKeepsChildrenAndNotes() {
        PathObject cell = PathObjects.createDetectionObject(Slides.box(205, 5, 206, 6));
        scene.section(2).addChildObject(cell);
        scene.section(2).setName("Deep level");
        scene.hierarchy().addListener(event -> changes.incrementAndGet());

        PathObject merged = Corrections.merge(imageData, List.of(scene.section(2), scene.section(1)));

        assertThat(changes).hasValue(1);
        assertThat(Inventory.of(scene.hierarchy()).sections()).containsExactly(merged);
        assertThat(merged.getMeasurements())
                .isEqualTo(Map.of("Area mm^2", 2.0, "Fragments", 2.0, "Pen area mm^2", 0.0));
        assertThat(merged.getName()).isEqualTo("Deep level");
        assertThat(cell.getParent()).isSameAs(merged);
        assertThat(scene.slideScores().tumorScore()).isNull();
        assertThat(RunPlan.of(imageData, Selection.WHOLE_SLIDE).kept()).containsExactly(merged);
    }

    @Test
    void splittingSharesOutTissueRegionsAndCells() {
        PathObject cell = PathObjects.createDetectionObject(Slides.box(5, 90, 6, 91));
        scene.tumor().addChildObject(cell);
        PathObject line = Slides.line(imageData, -10, 25, 110, 25);
        scene.hierarchy().addListener(event -> changes.incrementAndGet());

        List<PathObject> halves = Corrections.split(imageData, line);

        assertThat(changes).hasValue(1);
        assertThat(line.getParent()).isNull();
        assertThat(halves).extracting(half -> half.getMeasurementList().get("Area mm^2")).containsExactly(0.25, 0.75);
        assertThat(Inventory.of(scene.hierarchy()).sections()).extracting(PathObject::getName)
                .containsExactly("Section 1", "Section 2", "Section 3");
        assertThat(halves).allSatisfy(half -> {
            assertThat(half.getMeasurements()).doesNotContainKey("Tumor score");
            assertThat(half.getChildObjects()).hasSize(2)
                    .allMatch(region -> Annotations.geometry(half).covers(Annotations.geometry(region)));
        });
        assertThat(cell.getParent().getParent()).isSameAs(halves.getLast());
    }

    @Test
    void aRefusedCorrectionChangesNothing() {
        PathObject stub = Slides.line(imageData, -10, 25, 50, 25);
        scene.hierarchy().addListener(event -> changes.incrementAndGet());
        assertFails(Kind.INVALID_INPUT, () -> Corrections.split(imageData, stub)).hasMessageContaining("glass");
        assertFails(Kind.INVALID_INPUT, () -> Corrections.split(imageData, scene.section(1)));
        assertFails(Kind.INVALID_INPUT, () -> Corrections.merge(imageData, List.of(scene.section(1), stub)));
        assertThat(changes).hasValue(0);
        assertThat(scene.slideScores().tumorScore()).isNotNull();
    }

    @Test
    void renumberingClosesGapsAndLeavesSectionsUntouched() {
        scene.hierarchy().removeObject(scene.section(1), true);
        Corrections.renumber(imageData);
        assertThat(scene.section(1).getName()).isEqualTo("Section 1");
        assertThat(scene.slideScores().tumorScore()).isZero();
        assertThat(RunPlan.of(imageData, Selection.WHOLE_SLIDE).replaced()).hasSize(1);
    }
}
