package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.Color;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.NullSource;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Measures;
import qupath.imagej.detect.cells.WatershedCellDetection;
import qupath.lib.images.ImageData.ImageType;
import qupath.lib.objects.PathObject;
import qupath.lib.plugins.CommandLineTaskRunner;

class FocusTest {
    private Scene scene = Scene.scored();

    @Test
    void eachFocusIsAnAnnotationWithItsScoreAndArea() {
        assertThat(scene.foci()).extracting(focus -> focus.object().getName()).containsExactly("Focus 1", "Focus 2");
        assertThat(scene.focus(1).getMeasurements()).isEqualTo(Map.of("Area mm^2", 0.2, "Tumor score", 0.9));
        assertThat(scene.focus(1).getMetadata()).containsEntry("sectio.section", "1");
        assertThat(scene.hierarchy().getAnnotationObjects())
                .filteredOn(each -> "Tumor".equals(each.getClassification())).hasSize(2);
        assertThat(Focus.mostSuspicious(scene.foci()).orElseThrow().object()).isSameAs(scene.focus(1));
    }

    @Test
    void verdictsAndNumbersOutlastSavingAndTheNextRun(@TempDir Path folder) throws IOException {
        scene.focus(1).setClassification("Mucosa");
        Review.confirm(scene.imageData(), scene.focus(2));
        Measures reviewed = scene.slideScores();
        assertThat(reviewed.tumorScore()).isEqualTo(0.3);

        scene = new Scene(Slides.saved(scene.imageData(), folder));
        scene.run();

        assertThat(scene.slideScores()).isEqualTo(reviewed);
        assertThat(scene.foci()).extracting(focus -> focus.number() + " " + focus.score() + " " + focus.verdict())
                .containsExactly("1 0.9 rejected", "2 0.3 confirmed");
        assertThat(Focus.mostSuspicious(scene.foci()).orElseThrow().number()).isEqualTo(2);
    }

    @Test
    void whatIsErasedOfAFocusDoesNotComeBack() {
        Slides.brush(scene.imageData(), scene.focus(1), Scene.strip(0, 2));
        scene.run();

        assertThat(scene.foci()).hasSize(2);
        assertThat(scene.focus(1).getMeasurements()).isEqualTo(Map.of("Area mm^2", 0.02, "Tumor score", 0.9));
    }

    @Test
    void tumorThatTheUserDrawsCountsUntilItIsSomethingElse() {
        PathObject drawn = Slides.draw(scene.imageData(), Slides.box(210, 0, 220, 100), "Tumor");
        scene.run();

        assertThat(scene.section(2).getMeasurements()).containsEntry("Tumor score", 1.0)
                .containsEntry("Tumor area mm^2", 0.1).containsEntry("Mucosa area mm^2", 0.7);
        assertThat(drawn.getName()).isEqualTo("Focus 3");

        drawn.setClassification("Mucosa");
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.9);
        assertThat(drawn.getName()).isNull();
    }

    @Test
    void aRejectionDoesNotMakeTheUsersNotesCount() {
        Slides.draw(scene.imageData(), Slides.box(0, 0, 30, 100), Focus.OTHER);
        Review.reject(scene.imageData(), scene.focus(2), Focus.OTHER);
        Review.confirm(scene.imageData(), scene.focus(1));

        assertThat(scene.slideScores().areas()).containsEntry("Tumor", 0.2).containsEntry("Other", 0.1);
    }

    @Test
    void onlyAFocusTakesAVerdict() {
        assertFails("Select a tumor focus", () -> Review.reject(scene.imageData(), scene.section(1), "Other"));
        assertThat(scene.section(1).getClassification()).isEqualTo("Tissue");
    }

    @ParameterizedTest
    @NullSource
    @ValueSource(strings = {" ", "Tumor", "tissue"})
    void aRejectionNeverConfirmsReopensOrMakesASection(String className) {
        Review.reject(scene.imageData(), scene.focus(1), "Fat");
        assertFails("other than Tumor", () -> Review.reject(scene.imageData(), scene.focus(1), className));
        assertThat(scene.focus(1).getClassification()).isEqualTo("Fat");
    }

    @Test
    void aRunWithoutTumorScoringTakesNoScoreAway() {
        Measures before = scene.slideScores();
        PathObject focus = scene.focus(1);

        scene.run(Options.DEFAULTS);

        assertThat(scene.slideScores()).isEqualTo(before);
        assertThat(scene.focus(1)).isSameAs(focus);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void cellDetectionAddsCellsAndAllElseStays(boolean resolveFirst) {
        var picture = new BufferedImage(400, 200, BufferedImage.TYPE_INT_RGB);
        var graphics = picture.createGraphics();
        graphics.fillRect(0, 0, 400, 200);
        graphics.setColor(new Color(60, 40, 130));
        graphics.fillOval(40, 40, 9, 9);
        scene = Scene.scoredOn(picture);
        scene.imageData().setImageType(ImageType.BRIGHTFIELD_H_E);
        Review.reject(scene.imageData(), scene.focus(1), "Mucosa");
        Slides.draw(scene.imageData(), Slides.box(60, 10, 70, 20), "Ignore*");
        Measures corrected = scene.slideScores();
        var annotations = List.copyOf(scene.hierarchy().getAnnotationObjects());
        if (resolveFirst) {
            scene.hierarchy().resolveHierarchy();
        }

        scene.hierarchy().getSelectionModel().setSelectedObject(scene.section(1));
        new WatershedCellDetection().runPlugin(new CommandLineTaskRunner(), scene.imageData(), """
                {"detectionImageBrightfield": "Hematoxylin OD",
                 "requestedPixelSizeMicrons": 10, "backgroundRadiusMicrons": 0, "sigmaMicrons": 15,
                 "minAreaMicrons": 100, "maxAreaMicrons": 40000, "cellExpansionMicrons": 10}""");

        assertThat(scene.section(1).getChildObjects()).isNotEmpty().allMatch(PathObject::isCell);
        assertThat(scene.hierarchy().getAnnotationObjects()).containsExactlyInAnyOrderElementsOf(annotations);
        scene.run();
        assertThat(scene.slideScores()).isEqualTo(corrected);
        assertThat(scene.hierarchy().getCellObjects()).isNotEmpty();
    }

    @Test
    void theHeatMapIsSavedAndARunInsideASelectionRenewsOnlyThatPart(@TempDir Path folder) throws IOException {
        var imageData = Slides.saved(scene.imageData(), folder);
        var result = new SlideResult(List.of(), Map.of(), List.of(new Model(Task.TUMOR, "t", "cd", "")), Measures.NONE,
                List.of(), 0, List.of(), Optional.empty(), Optional.of(Scene.heatMap(10, 25)));

        var heat = HeatMap.after(imageData, result, Selection.of(List.of(scene.section(2)))).orElseThrow().picture();

        assertThat(IntStream.range(0, 40).filter(x -> heat.getRaster().getSample(x, 5, 0) == 255))
                .containsExactly(0, 1, 20, 21, 22, 23, 24);
    }

    @Test
    void aNewMarkDoesNotCoverAConfirmedFocus() {
        Review.confirm(scene.imageData(), scene.focus(1));
        ResultWriter.write(scene.imageData(), new RunPlan(scene.imageData(), Selection.WHOLE_SLIDE, Options.DEFAULTS),
                new SlideResult(List.of(), Map.of("Fold*", Scene.strip(0, 30)), List.of(),
                        Measures.NONE, List.of(), 0, List.of(), Optional.empty(), Optional.empty()));

        assertThat(scene.section(1).getMeasurements()).containsEntry("Tumor score", 0.9)
                .containsEntry("Fold area mm^2", 0.1).containsEntry("Usable area mm^2", 0.9);
    }
}
