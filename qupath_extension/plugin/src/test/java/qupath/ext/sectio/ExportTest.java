package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.support.Python;
import qupath.lib.io.PathIO;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

class ExportTest {
    @TempDir
    private Path folder;

    @Test
    void correctionsAreExportedMeasuredAnew() throws IOException {
        Scene scene = Scene.scored();
        Slides.brush(scene.imageData(), scene.section(1), Slides.box(10, 0, 100, 100).getGeometry());
        Review.reject(scene.imageData(), scene.focus(2), "Fat");

        scene.section(2).setName("Deep");
        Review.markSlide(scene.imageData(), true);

        Export.image(scene.imageData(), folder.toString());

        assertThat(Files.readAllLines(folder.resolve("sections.csv"))).hasSize(3)
                .anyMatch(row -> row.startsWith(
                        "a,1,0.9000,1,0.0000,0.9000,0.0000,,1,yes,,yes,yes,tissue (ab); t (cd),0.9"))
                .anyMatch(row -> row.contains(",Deep,1,no,,no,yes,"));
        assertThat(Files.readAllLines(folder.resolve("slides.csv")).get(1)).startsWith("a,ok,,2,1.9000,0.0000,1.8000,");
        assertThat(Files.readAllLines(folder.resolve("foci.csv"))).containsExactly(
                "slide,section,focus,tumor_score,area_mm2,x,y,verdict",
                "a,1,1,0.9000,0.1000,5.0000,50.0000,", "a,1,2,0.3000,0.1000,95.0000,50.0000,rejected");
        Path annotations = folder.resolve("a/annotations.geojson");
        assertThat(PathIO.readObjects(annotations))
                .extracting(each -> each.getClassification() + " " + each.getROI().getArea())
                .containsExactlyInAnyOrder("Tissue 9000.0", "Tumor 1000.0", "Mucosa 7000.0", "Fat 1000.0",
                        "Tissue 10000.0", "Mucosa 8000.0", Scene.DESMOPLASTIC + " 1000.0", "Hair* 1000.0");
        assertThat(Python.run("""
                import pathlib, sys
                from sectio.result.geojson import read_objects
                objects = read_objects(pathlib.Path(sys.argv[1]))
                assert [each.facts for each in objects if each.name == "Deep"] == [dict(name="Deep", piece=1,
                    best=False, to_best=(0, 1, -1, 0, 0, 300), core=None, corrected=False, reviewed=True)]
                print(sorted(each.class_name for each in objects))
                """, annotations).replace("'", ""))
                .isEqualTo("[Fat, Hair*, Mucosa, Mucosa, Stroma: Desmoplastic, Tissue, Tissue, Tumor]");
    }

    @Test
    void anExportImportsWithItsScores() throws IOException {
        Export.image(Scene.scored().imageData(), folder.toString());
        Scene other = Scene.scored();
        other.hierarchy().setHierarchy(new PathObjectHierarchy());
        other.hierarchy().addObjects(PathIO.readObjects(folder.resolve("a/annotations.geojson")));
        assertThat(other.slideScores().tumorScore()).isCloseTo(0.9, within(1e-6));
        assertThat(other.slideScores().areas()).containsKeys(Scene.DESMOPLASTIC, "Hair*");

        other.focus(1).setClassification("Mucosa");
        assertThat(other.slideScores().tumorScore()).isCloseTo(0.3, within(1e-6));
        assertThat(other.slideScores().cutOff()).isEqualTo(0.5);
    }

    @Test
    void metadataThatTheUserGarbledStopsNothing() throws IOException {
        Scene scene = Scene.scored();
        scene.focus(1).getMetadata().putAll(Map.of("sectio.point", "here", "sectio.score", "0,9"));
        scene.section(1).getMetadata().putAll(Map.of("sectio.cut_off", "high", "sectio.bare_mm2", ""));
        scene.hierarchy().getRootObject().getMetadata().put("sectio.classes", "Tumor, Mucosa");
        Slides.brush(scene.imageData(), scene.section(1), Scene.strip(0, 95));
        Export.image(scene.imageData(), folder.toString());
        assertThat(Files.readAllLines(folder.resolve("foci.csv"))).contains("a,1,1,0.9000,0.2000,10.0000,50.0000,");
    }

    @Test
    void nothingIsOverwritten() throws IOException {
        Files.writeString(folder.resolve("slides.csv"), "mine");
        assertFails("not an empty", () -> Export.image(Scene.scored().imageData(), folder.toString()));
        assertThat(folder.resolve("slides.csv")).hasContent("mine");
    }
}
