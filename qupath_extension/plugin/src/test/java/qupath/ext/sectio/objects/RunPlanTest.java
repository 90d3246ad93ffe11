package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.support.Requests;
import qupath.lib.objects.PathAnnotationObject;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;

class RunPlanTest {
    private final Scene scene = Scene.scored();

    @Test
    void untouchedSectionsAreReplacedEvenAfterResolvingTheHierarchy() {
        scene.hierarchy().resolveHierarchy();
        scene.hierarchy().getSelectionModel().setSelectedObject(scene.section(1));
        assertThat(scene.plan().replaced).hasSize(2);
        scene.run();
        assertThat(scene.hierarchy().getSelectionModel().getSelectedObjects()).isEmpty();
        assertThat(scene.hierarchy().getAnnotationObjects()).hasSize(8);
    }

    @ParameterizedTest
    @ValueSource(strings = {"name", "lock", "colour", "description", "metadata", "measurement", "subclass",
        "drawing", "loose cell", "cell in a region", "region's class"})
    void everyKindOfWorkKeepsItsSection(String work) {
        PathObject section = scene.section(1);
        PathObject cell = PathObjects.createDetectionObject(Slides.box(5, 5, 6, 6));
        switch (work) {
            case "name" -> section.setName("Control");
            case "lock" -> section.setLocked(true);
            case "colour" -> section.setColor(1, 2, 3);
            case "description" -> ((PathAnnotationObject) section).setDescription("Fold");
            case "metadata" -> section.getMetadata().put("Level", "2");
            case "measurement" -> section.getMeasurementList().put("H-score", 120);
            case "subclass" -> section.setClassification("Tissue: Control");
            case "drawing" -> Slides.line(scene.imageData(), 10, 10, 50, 50);
            case "loose cell" -> scene.hierarchy().addObject(cell);
            case "cell in a region" -> scene.hierarchy().addObjectBelowParent(scene.focus(1), cell, true);
            default -> scene.focus(1).setClassification("Adenoma");
        }
        int objects = scene.hierarchy().nObjects();

        assertThat(scene.plan().kept).containsExactly(section);
        scene.run();

        assertThat(scene.section(1)).isSameAs(section);
        assertThat(scene.hierarchy().nObjects()).isEqualTo(objects);
    }

    @Test
    void newWeightsOrACorrectionMakeAnImageDueAgain() {
        Options options = Requests.SCORING;
        Function<String, Boolean> isDoneWith = checksum -> Provenance.isDone(scene.imageData(), options,
                List.of(new Model(Task.TISSUE, "tissue", checksum, ""), new Model(Task.TUMOR, "t", "cd", "")));
        assertThat(isDoneWith.apply("ab")).isTrue();
        assertThat(Provenance.isDone(scene.imageData(), Options.DEFAULTS,
                List.of(new Model(Task.TISSUE, "tissue", "ab", "")))).as("without tumor scoring").isTrue();
        assertThat(isDoneWith.apply("ff")).isFalse();
        Slides.brush(scene.imageData(), scene.section(1), Slides.box(0, 0, 150, 100).getGeometry());
        assertThat(isDoneWith.apply("ab")).isFalse();
    }

    @Test
    void aCopyOfASectionIsTheUsers() {
        PathObject original = scene.section(2);
        PathObject copy = PathObjects.createAnnotationObject(original.getROI(), original.getPathClass());
        copy.getMetadata().putAll(original.getMetadata());
        scene.hierarchy().addObject(copy);
        assertThat(scene.plan().kept).containsExactly(copy);
    }
}
