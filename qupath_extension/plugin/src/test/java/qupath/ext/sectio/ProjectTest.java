package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.support.Requests;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.ImageState;
import qupath.lib.objects.PathObject;
import qupath.lib.projects.ProjectImageEntry;

class ProjectTest {
    private final Sectio sectio = Slides.sectio().build();
    @TempDir
    private Path folder;

    @AfterEach
    void closeViewers() {
        ProjectImage.setViewers(List::of);
    }

    @Test
    void whatIsDoneIsSkippedUnlessTheOptionsDiffer() throws Exception {
        var project = Slides.project(folder, "a.tif");
        assertThat(sectio.segmentProject(project).segmented()).containsExactly("a.tif");
        assertThat(sectio.segmentProject(Slides.reopen(project)).skipped()).containsExactly("a.tif");
        assertThat(Slides.sectio().keepPen(true).build().segmentProject(project).segmented()).hasSize(1);
        assertThat(Slides.reopen(project).getImageList().getFirst().getMetadata())
                .containsEntry("Sectio sections", "3").containsEntry("Sectio status", "ok")
                .hasEntrySatisfying("Sectio tissue area mm^2", area -> assertThat(area).matches("\\d\\d\\.\\d{4}"));
    }

    @Test
    void unsavedChangesAreNeitherLostNorSaved() throws Exception {
        var project = Slides.project(folder, "changed.tif", "clean.tif");
        var changed = project.getImageList().get(0).readImageData();
        var clean = project.getImageList().get(1).readImageData();
        PathObject drawn = Slides.draw(changed, Slides.box(0, 0, 50, 50), "Other");
        ProjectImage.setViewers(() -> List.of(changed, clean));

        ProjectReport report = sectio.segmentProject(project);

        assertThat(report.unsaved()).containsExactly("changed.tif");
        assertThat(changed.getHierarchy().getAnnotationObjects()).filteredOn(Slides::isNoArtefact)
                .hasSize(5).contains(drawn);
        assertThat(project.getImageList()).extracting(ProjectImageEntry::hasImageData).containsExactly(false, true);
        assertThat(clean.getHierarchy().getAnnotationObjects()).filteredOn(Slides::isNoArtefact)
                .hasSize(4);
        assertThat(clean.isChanged()).isFalse();
    }

    @Test
    void workSavedDuringTheRunIsNotOverwritten() throws Exception {
        var project = Slides.project(folder, "a.tif");
        var entry = project.getImageList().getFirst();
        var users = entry.readImageData();
        Slides.draw(users, Slides.box(0, 0, 50, 50), "Other");
        Slides.sectio().monitor(progress -> {
            try {
                if (progress.stage().contains("Outlining")) {
                    entry.saveImageData(users);
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }).build().segmentProject(project);
        assertThat(entry.readImageData().getHierarchy().getAnnotationObjects()).filteredOn(Slides::isNoArtefact)
                .hasSize(5);
    }

    @Test
    void dataThatCannotBeReadIsNotOverwritten() throws Exception {
        var project = Slides.project(folder, "a.tif");
        var entry = project.getImageList().getFirst();
        entry.saveImageData(entry.readImageData());
        Path data = Files.writeString(entry.getEntryPath().resolve("data.qpdata"), "from a later QuPath");
        assertThat(sectio.segmentProject(project).failed()).singleElement()
                .matches(failure -> failure.reason().contains("saved data cannot be read"));
        assertThat(data).hasContent("from a later QuPath");
    }

    @Test
    void cancelKeepsTheFinishedImages() throws Exception {
        var project = Slides.project(folder, "a.tif", "b.tif", "c.tif");
        ProjectReport report = Slides.sectio().monitor(progress -> {
            if (progress.stage().startsWith("Image 2")) {
                Thread.currentThread().interrupt();
            }
        }).build().segmentProject(project);
        assertThat(Thread.interrupted()).isTrue();
        assertThat(report).hasToString("1 segmented, 0 already done, 0 failed, 2 cancelled.");
        assertThat(Slides.reopen(project).getImageList()).extracting(ProjectImageEntry::hasImageData)
                .containsExactly(true, false, false);
    }

    @Test
    void aWrongModelFailsOnceAndMarksNoImage() throws Exception {
        var project = Slides.project(folder, "a.tif");
        assertFails("colorectal", () -> Slides.sectio().tumor("lung").build().segmentProject(project));
        assertThat(project.getImageList().getFirst().getMetadata()).isEmpty();
    }

    @Test
    void aScriptRepeatsTheLastRunAndTheScoringThatItLeftStanding() {
        var imageData = Scene.scored().imageData();
        var eightWays = new Options("tissue", "colorectal", "auto", false, 0.05, true, "auto", false);
        var asOne = new Options("tissue", "", "auto", false, 0.05, false, "one", false);
        for (Options options : List.of(Options.DEFAULTS, eightWays, Requests.SCORING, Options.DEFAULTS, asOne)) {
            WorkflowSteps.log(imageData, options, false);
        }
        assertThat(imageData.getHistoryWorkflow().createScript()).containsOnlyOnce("tumor('colorectal')")
                .doesNotContain("tta(true)").contains("sections('one')")
                .matches(script -> script.split("builder").length == 3);
    }

    @Test
    void theScoreInTheMetadataFollowsCorrections() throws Exception {
        var entry = Slides.project(folder, "a.tif").getImageList().getFirst();
        Scene scene = Scene.scored();
        ProjectMetadata.write(entry, ImageState.of(scene.imageData()));
        assertThat(entry.getMetadata()).containsEntry("Sectio tumor score", "0.9000")
                .containsEntry("Sectio flags", "Suspicious, Dim").containsKey("Sectio stroma: desmoplastic area mm^2")
                .containsEntry("Sectio largest tumor focus mm^2", "0.2000")
                .containsEntry("Sectio models", "tissue (ab), t (cd)");

        entry.getMetadata().put("Sectio ulcer area mm^2", "mine");
        Slides.draw(scene.imageData(), Slides.box(0, 150, 50, 200), "Tissue");
        ProjectMetadata.write(entry, ImageState.of(scene.imageData()));
        assertThat(entry.getMetadata()).containsEntry("Sectio tumor score", "not scored")
                .doesNotContainKeys("Sectio largest tumor focus mm^2", "Sectio tumor area mm^2",
                        "Sectio stroma: desmoplastic area mm^2").containsKey("Sectio ulcer area mm^2");
    }
}
