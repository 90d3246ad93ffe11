package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.images.servers.ImageServers;
import qupath.lib.io.PathIO;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectIO;

/**
 * A project and its export, as 0.2.0 wrote them. Both sections are reviewed. The second has the user's name and
 * H-score, tissue under pen, and Tumor that was brushed from 0.1 to 0.4 mm².
 */
class EarlierVersionTest {
    private static final Path STORED = Path.of(
            System.getProperty("sectio.root"), "qupath_extension/plugin/src/test/resources/project-0.2.0");

    @TempDir
    private Path folder;

    @Test
    void aProjectOpensWholeWithItsScoreAsTheFraction() throws Exception {
        var project = copyOf(STORED);
        var entry = project.getImageList().getFirst();
        ProjectMetadata.migrate(project);
        assertThat(entry.getMetadata()).containsEntry("Sectio tumor fraction", "0.3000")
                .containsEntry("Sectio tumor score", "not scored");
        Map<String, String> columns = Map.copyOf(entry.getMetadata());
        var scene = new Scene(entry.readImageData());

        assertWhole(scene);
        ProjectMetadata.write(entry, ImageState.of(scene.imageData()));
        assertThat(entry.getMetadata()).containsAllEntriesOf(columns);

        scene.run();
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.9);
        assertThat(scene.section(2).getMeasurements()).containsEntry("H-score", 120.0)
                .containsEntry("Tumor area mm^2", 0.4).containsEntry("Pen area mm^2", 0.05);
    }

    @Test
    void itsExportImportsTheSameAndFollowsAnEdit() throws IOException {
        Scene scene = Scene.scored();
        scene.hierarchy().setHierarchy(new PathObjectHierarchy());
        scene.hierarchy().addObjects(PathIO.readObjects(STORED.resolve("annotations.geojson")));
        assertWhole(scene);

        Slides.brush(scene.imageData(), scene.section(1), Scene.strip(20, 100));

        assertThat(scene.slideScores().tumorFraction()).isCloseTo(0.4 / 1.8, within(1e-6));
        assertThat(scene.slideScores().tumorScore()).isNull();
    }

    /** The first section was brushed, its foci rejected and confirmed; the second is named, and partly Ignore*. */
    @Test
    void aProjectOfVersion030KeepsEveryVerdictAndNumber() throws Exception {
        var entry = copyOf(STORED.resolveSibling("project-0.3.0")).getImageList().getFirst();
        Map<String, String> columns = Map.copyOf(entry.getMetadata());
        var scene = new Scene(entry.readImageData());
        var objects = List.copyOf(scene.hierarchy().getAnnotationObjects());

        ProjectMetadata.write(entry, ImageState.of(scene.imageData()));

        assertThat(entry.getMetadata()).containsAllEntriesOf(columns).containsEntry("Sectio tumor score", "0.3000");
        assertThat(scene.hierarchy().getAnnotationObjects()).hasSize(9).containsAll(objects);
        assertThat(Measuring.update(scene.imageData()).sections()).extracting(SlideMeasures.Section::facts)
                .containsExactly(new Facts("", 1, true, List.of(), "", true, true),
                        new Facts("Deep level", 2, true, List.of(), "", false, true));
        scene.run();
        assertThat(scene.foci()).extracting(Focus::verdict).containsExactly("rejected", "confirmed");
        assertThat(ImageState.of(scene.imageData()).reviewed()).contains(Task.TISSUE);
    }

    /** Its foci are rejected and confirmed; the second cut is named, partly Ignore*, and the user's best. */
    @Test
    void aProjectOfVersion040KeepsItsCutsHeatMapAndReview() throws Exception {
        var entry = copyOf(STORED.resolveSibling("project-0.4.0")).getImageList().getFirst();
        Map<String, String> columns = Map.copyOf(entry.getMetadata());
        var scene = new Scene(entry.readImageData());
        ImageState state = ImageState.of(scene.imageData());
        ProjectMetadata.write(entry, state);
        assertThat(entry.getMetadata()).isEqualTo(columns).containsEntry("Sectio slide reviewed", "yes");
        assertThat(state.heatMap()).isPresent();
        assertThat(state.foci()).extracting(Focus::verdict).containsExactly("rejected", "confirmed");
        assertThat(state.measures().orElseThrow().sections()).extracting(SlideMeasures.Section::facts)
                .containsExactly(new Facts("", 1, false, List.of(), "", false, true),
                        new Facts("Deep level", 1, true, List.of(), "", false, true));
        assertThat(Cuts.between(scene.section(1), scene.section(2))).isPresent();
    }

    private Project<BufferedImage> copyOf(Path stored) throws Exception {
        // QuPath cannot read a project until this class has loaded.
        Class.forName(ImageServers.class.getName());
        try (Stream<Path> files = Files.walk(stored)) {
            for (Path file : files.skip(1).toList()) {
                Files.copy(file, folder.resolve(stored.relativize(file)));
            }
        }
        return ProjectIO.loadProject(folder.resolve("project.qpproj").toFile(), BufferedImage.class);
    }

    private static void assertWhole(Scene scene) {
        SlideMeasures measures = Measuring.update(scene.imageData());
        assertThat(scene.hierarchy().getAnnotationObjects()).hasSize(7).allMatch(each -> each.getLevel() == 1);
        assertThat(measures.sections()).extracting(each -> each.measures().tumorFraction().floatValue())
                .containsExactly(0.2f, 0.4f);
        assertThat(measures.total().tumorFraction()).isCloseTo(0.3, within(1e-6));
        assertThat(measures.total().tumorScore()).isNull();
        assertThat(measures.total().notScored()).contains("0.2.0");
        assertThat(measures.usableAreaMm2()).isEqualTo(2);
        assertThat(scene.section(2).getName()).isEqualTo("Deep level");
        assertThat(scene.section(2).getMeasurements()).containsEntry("H-score", 120.0).doesNotContainKey("Tumor score");
        assertThat(measures.sections().getLast().penAreaMm2()).isCloseTo(0.05, within(1e-6));
    }
}
