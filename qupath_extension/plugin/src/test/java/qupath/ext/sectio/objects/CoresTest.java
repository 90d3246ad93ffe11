package qupath.ext.sectio.objects;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.Color;
import java.awt.geom.Ellipse2D;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.Corrections;
import qupath.ext.sectio.Export;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.SectioResult;
import qupath.ext.sectio.Slides;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;
import qupath.lib.objects.TMACoreObject;
import qupath.lib.objects.hierarchy.DefaultTMAGrid;
import qupath.lib.objects.hierarchy.TMAGrid;

class CoresTest {
    private static final int PITCH_PX = 150;

    @Test
    void sectiosGridBecomesQuPathsAndARunThenChangesNothing(@TempDir Path folder) throws IOException {
        Sectio sectio = Slides.sectio().build();
        var imageData = array();
        SectioResult found = sectio.segment(imageData);
        imageData = Slides.saved(imageData, folder);

        Corrections.makeGrid(imageData);

        TMAGrid grid = imageData.getHierarchy().getTMAGrid();
        assertThat(List.of(grid.getGridHeight(), grid.getGridWidth())).containsExactly(4, 5);
        assertThat(grid.getTMACoreList()).filteredOn(TMACoreObject::isMissing).extracting(PathObject::getName)
                .containsExactly("B-3");
        assertThat(grid.getTMACore("C-4").getROI().contains(4 * PITCH_PX, 3 * PITCH_PX)).isTrue();
        assertThat(grid.getTMACore("C-4").getMeasurementList().get("Tissue area mm^2"))
                .isCloseTo(Math.PI * 0.16, withinPercentage(15));
        SectioResult again = sectio.segment(imageData);
        assertThat(again.sections()).extracting(PathObject::getName).contains("A-1", "D-5")
                .isEqualTo(found.sections().stream().map(PathObject::getName).toList());
        assertThat(again.tissueAreaMm2()).isCloseTo(found.tissueAreaMm2(), withinPercentage(1));
    }

    @Test
    void theUsersCoresBoundAndNameTheSectionsAndCanBeSelected() throws IOException {
        var imageData = array();
        List<TMACoreObject> cores = setGrid(imageData, 60, PITCH_PX, PITCH_PX, 2 * PITCH_PX, 3 * PITCH_PX);
        cores.getLast().setMissing(true);
        Sectio sectio = Slides.sectio().build();

        assertThat(sectio.segment(imageData, cores.subList(1, 2)).sections()).extracting(PathObject::getName)
                .containsExactly("Core 2");
        SectioResult all = sectio.segment(imageData);

        assertThat(all.sections()).extracting(PathObject::getName).containsExactly("Core 1", "Core 2");
        assertThat(all.tissueAreaMm2()).isCloseTo(2 * Math.PI * 0.24 * 0.24, withinPercentage(5));
    }

    @Test
    void anArrayHasScoresAndCasesForItsCoresButNoneOfItsOwn(@TempDir Path folder) throws IOException {
        Scene scene = Scene.scored();
        List<TMACoreObject> cores = setGrid(scene.imageData(), 160, 50, 50, 250);
        cores.getFirst().setCaseID("P7");
        cores.getLast().getMeasurementList().put("Tumor score", 3);

        assertThat(scene.slideScores().tumorScore()).isNull();
        assertThat(Measuring.update(scene.imageData()).pieces()).isEqualTo(2);
        assertThat(cores).extracting(core -> core.getMeasurementList().get("Tumor score")).containsExactly(0.9, 3.0);
        assertFails("no serial cuts", () -> Corrections.joinCuts(
                scene.imageData(), List.of(scene.section(1), scene.section(2))));
        Review.reject(scene.imageData(), scene.focus(1), "Mucosa");
        assertThat(cores.getFirst().getMeasurements()).containsEntry("Tumor score", 0.3);
        Export.image(scene.imageData(), folder.toString());
        assertThat(Files.readAllLines(folder.resolve("sections.csv")).get(1)).contains(",Core 1,").endsWith(",P7");
    }

    @Test
    void coresOfOneNameKeepTheirOwnCases(@TempDir Path folder) throws IOException {
        Scene scene = Scene.scored();
        for (TMACoreObject core : setGrid(scene.imageData(), 160, 50, 50, 250)) {
            core.setCaseID("P" + core.getName().substring(5));
            core.setName("Primary");
        }
        Export.image(scene.imageData(), folder.toString());
        assertThat(Files.readAllLines(folder.resolve("sections.csv"))).extracting(row -> row.replaceAll(".*,", ""))
                .containsExactly("case", "P1", "P2");
    }

    @Test
    void nothingOfSectiosGoesWithACoresChildren() {
        Scene scene = Scene.scored();
        var annotations = List.copyOf(scene.hierarchy().getAnnotationObjects());
        setGrid(scene.imageData(), 160, 50, 50, 250);

        scene.hierarchy().resolveHierarchy();
        scene.hierarchy().setTMAGrid(null);

        assertThat(Inventory.of(scene.hierarchy()).all()).containsExactlyInAnyOrderElementsOf(annotations);
    }

    private static List<TMACoreObject> setGrid(ImageData<BufferedImage> imageData, int diameter, int y, int... xs) {
        var cores = new ArrayList<TMACoreObject>();
        for (int x : xs) {
            cores.add(PathObjects.createTMACoreObject(x, y, diameter, false));
            cores.getLast().setName("Core " + cores.size());
        }
        imageData.getHierarchy().setTMAGrid(DefaultTMAGrid.create(cores, xs.length));
        return cores;
    }

    /** Four rows of five cores of 0.8 mm, punched from the demo slide. The second row's third is missing. */
    private static ImageData<BufferedImage> array() throws IOException {
        BufferedImage donor = Slides.demo().getServer().readRegion(2, 400, 450, 450, 450);
        var picture = new BufferedImage(6 * PITCH_PX, 5 * PITCH_PX, BufferedImage.TYPE_INT_RGB);
        var graphics = picture.createGraphics();
        graphics.setColor(new Color(243, 243, 243));
        graphics.fillRect(0, 0, picture.getWidth(), picture.getHeight());
        IntStream.range(0, 20).filter(place -> place != 7).forEach(place -> {
            int x = (place % 5 + 1) * PITCH_PX - 50;
            int y = (place / 5 + 1) * PITCH_PX - 50;
            graphics.setClip(new Ellipse2D.Double(x, y, 100, 100));
            graphics.drawImage(donor, x - 6 * place, y - 30 * (place % 4), null);
        });
        return Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("array", picture)), 8);
    }
}
