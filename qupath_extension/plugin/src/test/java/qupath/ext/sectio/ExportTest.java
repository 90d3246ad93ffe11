package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.lib.io.PathIO;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

class ExportTest {
    @TempDir
    private Path folder;

    @Test
    void correctionsAreExportedMeasuredAnew() throws IOException {
        Scene scene = Scene.scored();
        Slides.brush(scene.imageData(), scene.section(1), Slides.box(10, 0, 100, 100).getGeometry());

        Export.image(scene.imageData(), folder.toString());

        assertThat(Files.readAllLines(folder.resolve("sections.csv"))).hasSize(3)
                .anyMatch(row -> row.startsWith("a,1,0.9000,1,0.0000,,,,A corrected section"))
                .anyMatch(row -> row.startsWith("a,2,1.0000,1,0.0000,0.0000,"));
        assertThat(Files.readAllLines(folder.resolve("slides.csv")).get(1)).startsWith("a,ok,,2,1.9000,0.0000,,");
        List<PathObject> imported = PathIO.readObjects(folder.resolve("a/annotations.geojson"));
        assertThat(imported).extracting(each -> each.getClassification() + " " + each.getROI().getArea())
                .containsExactlyInAnyOrder(
                        "Tissue 9000.0", "Tumor 1000.0", "Mucosa 8000.0", "Tissue 10000.0", "Mucosa 10000.0");
    }

    @Test
    void anExportImportsWithItsScores() throws IOException {
        Export.image(Scene.scored().imageData(), folder.toString());
        Scene other = Scene.scored();
        other.hierarchy().setHierarchy(new PathObjectHierarchy());
        other.hierarchy().addObjects(PathIO.readObjects(folder.resolve("a/annotations.geojson")));
        assertThat(other.slideScores().tumorScore()).isCloseTo(0.1, within(1e-6));
    }

    @Test
    void nothingIsOverwritten() throws IOException {
        Files.writeString(folder.resolve("slides.csv"), "mine");
        assertFails(Kind.INVALID_INPUT, () -> Export.image(Scene.scored().imageData(), folder.toString()));
        assertThat(folder.resolve("slides.csv")).hasContent("mine");
    }
}
