package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.nio.file.Files;
import java.nio.file.Path;
import javafx.embed.swing.SwingFXUtils;
import javafx.scene.input.KeyCode;
import javafx.stage.Window;
import javax.imageio.ImageIO;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.support.Python;
import qupath.lib.images.ImageData;
import qupath.lib.projects.Projects;

/** Takes the manual's pictures, of drawn slides. `gradle screenshots` runs it. */
public final class Screenshots extends Driver {
    private static final Path ROOT = Path.of(System.getProperty("sectio.root"));

    public static void main(String[] arguments) {
        start(Screenshots::new);
    }

    @Override
    void work() throws Exception {
        Path folder = Files.createDirectories(Path.of(System.getProperty("user.home"), "Biopsies"));
        Python.run(Files.readString(ROOT.resolve("scripts/draw_biopsies.py")), folder);
        var project = Projects.createProject(folder.toFile(), BufferedImage.class);
        for (int number = 1; number <= 4; number++) {
            var imageData = Slides.open(folder.resolve("biopsy-" + number + ".tif"));
            imageData.setImageType(ImageData.ImageType.BRIGHTFIELD_H_E);
            var entry = project.addImage(imageData.getServer().getBuilder());
            entry.setImageName("biopsy-" + number + ".tif");
            entry.getMetadata().put("Case", number < 3 ? "A" : "B");
            entry.saveImageData(imageData);
        }
        var first = project.getImageList().getFirst();
        run(() -> {
            qupath.setProject(project);
            qupath.openImageEntry(first);
            choose("Segment slide");
        });
        await(() -> shows("usable"));
        run(() -> button("Legend").fire());
        save(qupath.getStage(), "result");

        run(() -> first.saveImageData(viewer.getImageData()));
        Sectio.builder().tumor(Choices.COLORECTAL).build().segmentProject(project);
        run(() -> tumorScoring().getSelectionModel().select(1));
        await(() -> shows("Tumor score"));
        type(KeyCode.J, KeyCode.E);
        save(qupath.getStage(), "review");

        type(KeyCode.Y, KeyCode.Y, KeyCode.Q);
        run(() -> choose("Worklist…"));
        Window worklist = get(() -> Window.getWindows().getLast());
        run(() -> worklist.setHeight(300));
        save(worklist, "worklist");
    }

    private static void save(Window window, String name) throws Exception {
        // Tiles and thumbnails arrive in their own time.
        Thread.sleep(8000);
        Path file = ROOT.resolve("docs/images/" + name + ".png");
        var picture = get(() -> window.getScene().snapshot(null));
        ImageIO.write(SwingFXUtils.fromFXImage(picture, null), "png", file.toFile());
        Python.run("""
                import sys
                from PIL import Image
                Image.open(sys.argv[1]).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(sys.argv[1])
                """, file);
    }
}
