package qupath.ext.sectio;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.support.Python;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.ImageServerMetadata;
import qupath.lib.images.servers.ImageServers;
import qupath.lib.io.PathIO;
import qupath.lib.objects.PathAnnotationObject;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectIO;
import qupath.lib.projects.Projects;
import qupath.lib.regions.ImagePlane;
import qupath.lib.roi.GeometryTools;
import qupath.lib.roi.ROIs;
import qupath.lib.roi.interfaces.ROI;

/** Generated slides, opened by QuPath's own OpenSlide reader, and the real engine that segments them. */
public final class Slides {
    private static Path demo;

    private Slides() {
    }

    /** Returns the file of a slide with three sections, the second partly under pen, at 4 µm/px. */
    public static synchronized Path demoFile() {
        if (demo == null) {
            demo = Path.of(System.getProperty("user.home"), "demo.tif");
            Python.run("""
                    import pathlib, sys
                    from sectio import demo
                    demo.SECTIONS[2] = ((2500, 5900), (1400, 800), 0)  # Away from the tear, which a model may misjudge.
                    path = pathlib.Path(sys.argv[1])
                    path.parent.mkdir(parents=True, exist_ok=True)
                    demo.write_demo_slide(path)
                    """, demo);
        }
        return demo;
    }

    public static ImageData<BufferedImage> open(Path file) throws IOException {
        return new ImageData<>(ImageServers.buildServer(file.toUri()));
    }

    public static ImageData<BufferedImage> demo() throws IOException {
        return open(demoFile());
    }

    /** Returns a real slide, and skips the test where there is none. */
    public static Path shared(String name) {
        Path file = Path.of(System.getProperty("sectio.root"), "..", "shared", "data", name).normalize();
        assumeTrue(Files.exists(file), "the real images in ../shared/data are absent");
        return file;
    }

    public static SectioBuilder sectio() {
        return Sectio.builder().environment(Python.VENV.toString()).monitor(Monitor.SILENT);
    }

    public static ImageData<BufferedImage> withPixelSize(ImageData<BufferedImage> imageData, double um) {
        imageData.updateServerMetadata(
                new ImageServerMetadata.Builder(imageData.getServerMetadata()).pixelSizeMicrons(um, um).build());
        return imageData;
    }

    /** Creates a project with a copy of the demo slide under each name. */
    public static Project<BufferedImage> project(Path folder, String... names) throws Exception {
        Project<BufferedImage> project = Projects.createProject(folder.toFile(), BufferedImage.class);
        for (String name : names) {
            ImageData<BufferedImage> imageData = open(Files.copy(demoFile(), folder.resolve(name)));
            project.addImage(imageData.getServer().getBuilder()).setImageName(name);
            imageData.close();
        }
        project.syncChanges();
        return project;
    }

    public static Project<BufferedImage> reopen(Project<BufferedImage> project) throws IOException {
        return ProjectIO.loadProject(project.getPath().toFile(), BufferedImage.class);
    }

    public static ROI box(double left, double top, double right, double bottom) {
        return ROIs.createRectangleROI(left, top, right - left, bottom - top, ImagePlane.getDefaultPlane());
    }

    /** Adds an annotation as the user's drawing tools do: at the top level, whatever it lies in. */
    public static PathObject draw(ImageData<BufferedImage> imageData, ROI roi, String className) {
        PathObject annotation = PathObjects.createAnnotationObject(roi);
        annotation.setClassification(className);
        imageData.getHierarchy().addObject(annotation);
        return annotation;
    }

    public static PathObject line(ImageData<BufferedImage> imageData, double x1, double y1, double x2, double y2) {
        return draw(imageData, ROIs.createLineROI(x1, y1, x2, y2, ImagePlane.getDefaultPlane()), null);
    }

    /** Makes the calls that QuPath's brush makes. */
    public static void brush(ImageData<BufferedImage> imageData, PathObject object, Geometry outline) {
        ((PathAnnotationObject) object).setROI(GeometryTools.geometryToROI(outline, ImagePlane.getDefaultPlane()));
        imageData.getHierarchy().updateObject(object, false);
    }

    /** Returns the image after saving and opening it, which is also what Undo does to its objects. */
    public static ImageData<BufferedImage> saved(ImageData<BufferedImage> imageData, Path folder) throws IOException {
        Path file = folder.resolve("image.qpdata");
        PathIO.writeImageData(file, imageData);
        return PathIO.readImageData(file, imageData.getServer());
    }

    /** The network may see a fold or a bubble in the demo, which a count of objects should not hang on. */
    static boolean isNoArtefact(PathObject object) {
        return !List.of("Fold*", "Bubble*").contains(String.valueOf(object.getPathClass()));
    }
}
