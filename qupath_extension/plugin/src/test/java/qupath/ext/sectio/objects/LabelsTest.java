package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainingImage;
import qupath.lib.objects.PathObject;

class LabelsTest {
    private final Scene scene = Scene.scored();

    @Test
    void predictionsAreNoTruthUntilTheirOwnKindIsReviewed() {
        assertThat(Labels.of(scene.hierarchy(), Task.TISSUE)).isEmpty();
        Review.markOutlines(scene.imageData(), true);
        assertThat(Labels.of(scene.hierarchy(), Task.TISSUE).orElseThrow()).extracting(TrainingImage.Label::className)
                .containsExactly("Tissue", "Tissue", "Hair*");
        assertThat(Labels.of(scene.hierarchy(), Task.TUMOR)).isEmpty();
        Review.markOutlines(scene.imageData(), false);
        assertThat(Labels.of(scene.hierarchy(), Task.TISSUE)).isEmpty();
    }

    @Test
    void aRunKeepsWhatIsReviewedAndANewPredictionEndsTheReview() {
        Review.markOutlines(scene.imageData(), true);
        PathObject reviewed = scene.section(1);
        scene.run();
        assertThat(scene.section(1)).isSameAs(reviewed);
        assertThat(ImageState.of(scene.imageData()).reviewed()).contains(Task.TISSUE);

        scene.hierarchy().removeObject(scene.section(2), false);
        scene.run();
        assertThat(Labels.of(scene.hierarchy(), Task.TISSUE)).isEmpty();
    }

    @Test
    void whatTheUserDrewWinsOverPredictions() {
        Slides.draw(scene.imageData(), Slides.box(200, 0, 210, 100), "Adenoma");
        Slides.draw(scene.imageData(), Slides.box(0, 0, 400, 200), null);
        Review.reject(scene.imageData(), scene.focus(2), Focus.OTHER);
        Review.markClasses(scene.imageData(), true);
        assertThat(Labels.of(scene.hierarchy(), Task.TUMOR).orElseThrow().stream()
                .collect(Collectors.toMap(TrainingImage.Label::className, label -> label.geometry().getArea())))
                .isEqualTo(Map.of("Adenoma", 1000.0, "Tumor", 2000.0, "Mucosa", 14_000.0, Scene.DESMOPLASTIC, 1000.0,
                        "Hair*", 1000.0, Focus.OTHER, 1000.0));
    }

    @Test
    void verdictsAreLabelsThoughNothingElseIsReviewed() {
        Review.reject(scene.imageData(), scene.focus(2), "Fat");
        assertThat(Labels.of(scene.hierarchy(), Task.TUMOR).orElseThrow()).extracting(TrainingImage.Label::className)
                .containsExactly("Fat", "Hair*");
        Review.reopen(scene.imageData(), scene.focus(2));
        assertThat(Labels.of(scene.hierarchy(), Task.TUMOR)).isEmpty();
    }

    @Test
    void aCorrectedMarkReplacesTheModelsInTheNextRunAndInTraining() {
        PathObject mark = Inventory.of(scene.hierarchy()).marks("Hair*").getFirst();
        Slides.brush(scene.imageData(), mark, Scene.strip(295, 300));
        assertThat(scene.plan().scope.marks().get("Hair*").getArea()).isEqualTo(500);
        Review.markOutlines(scene.imageData(), true);

        scene.run();

        assertThat(Labels.of(scene.hierarchy(), Task.TISSUE).orElseThrow())
                .filteredOn(label -> label.className().equals("Hair*")).extracting(label -> label.geometry().getArea())
                .containsExactly(500.0);
    }

    @Test
    void aSlideStaysReviewedUntilARunShowsSomethingNew() {
        Review.markSlide(scene.imageData(), true);
        scene.run();
        assertThat(ImageState.of(scene.imageData()).isSlideReviewed()).isTrue();
        scene.hierarchy().removeObject(scene.focus(2), false);
        scene.run();
        assertThat(ImageState.of(scene.imageData()).isSlideReviewed()).isFalse();
    }
}
