package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Outline;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.Section;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Suspicion;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Measuring;
import qupath.ext.sectio.objects.ResultWriter;
import qupath.ext.sectio.objects.RunPlan;
import qupath.ext.sectio.objects.Selection;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/** A white image with a known result in it: two scored sections of 1 mm², at 10 µm/px. */
public record Scene(ImageData<BufferedImage> imageData) {
    private static final Options SCORING = Options.DEFAULTS.withTumorModel("colorectal");

    /** The first is 20% Tumor and 80% Mucosa, and the second all Mucosa. */
    public static Scene scored() {
        var image = new BufferedImage(400, 200, BufferedImage.TYPE_INT_RGB);
        var scene = new Scene(Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("a", image)), 10));
        scene.receive(RunPlan.of(scene.imageData, Selection.WHOLE_SLIDE));
        return scene;
    }

    /** Writes the same result again, with the plan's kept sections coming back as fixed ones. */
    public void receive(RunPlan plan) {
        List<Section> sections = List.of(section(plan, 0, 20), section(plan, 200, 0));
        List<Model> models = List.of(new Model(Task.TISSUE, "tissue", "ab", ""), new Model(Task.TUMOR, "t", "cd", ""));
        ResultWriter.write(imageData, plan, SCORING, new SlideResult(
                sections, List.of(), models, Map.of(), new Suspicion("", Optional.empty()), 0, 0, List.of()));
    }

    public PathObjectHierarchy hierarchy() {
        return imageData.getHierarchy();
    }

    public PathObject section(int number) {
        return Inventory.of(hierarchy()).sections().get(number - 1);
    }

    public PathObject tumor() {
        return Inventory.of(hierarchy()).regions().stream()
                .filter(region -> "Tumor".equals(region.getClassification())).findFirst().orElseThrow();
    }

    public TumorScores slideScores() {
        return Measuring.update(imageData).tumor().orElseThrow();
    }

    private static Section section(RunPlan plan, int left, int tumorWidth) {
        Geometry outline = Slides.box(left, 0, left + 100, 100).getGeometry();
        Geometry tumor = Shapes.clean(Slides.box(left, 0, left + tumorWidth, 100).getGeometry());
        double share = tumorWidth / 100.0;
        Map<String, Double> measurements = Map.of("Area mm^2", 1.0, "Fragments", 1.0, "Pen area mm^2", 0.0,
                "Tumor score", share, "Largest tumor focus mm^2", share,
                "Tumor area mm^2", share, "Mucosa area mm^2", 1 - share);
        List<Outline> regions = List.of(new Outline(tumor, "Tumor", 0x123456, Map.of()),
                new Outline(Shapes.minus(outline, tumor), "Mucosa", 0x3C78DC, Map.of()));
        Optional<String> id = plan.scope().fixed().stream().filter(fixed -> fixed.geometry().intersects(outline))
                .map(Scope.FixedSection::id).findFirst();
        return new Section(1, new Outline(outline, "Tissue", 0x00A078, measurements), id, regions,
                new Suspicion("", Optional.of(tumor.getEnvelopeInternal()).filter(box -> tumorWidth > 0)));
    }
}
