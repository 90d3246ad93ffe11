package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import javax.imageio.ImageIO;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.support.Requests;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Measuring;
import qupath.ext.sectio.objects.ResultWriter;
import qupath.ext.sectio.objects.RunPlan;
import qupath.ext.sectio.objects.Selection;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/**
 * An image with a known result in it: two scored sections of 1 mm², at 10 µm/px, and a cut-off of 0.5.
 *
 * <p>The first, from x = 0 to 100, has Focus 1 (0.9) up to x = 20, Focus 2 (0.3) from x = 90, and Mucosa between.
 * The second, from x = 200 to 300, is Mucosa, but for a tenth of Stroma: Desmoplastic and a tenth under Hair*.
 * They are cuts through one piece, the second turned clockwise by a quarter. The heat map is hot under Focus 1.
 */
public record Scene(ImageData<BufferedImage> imageData) {
    public static final String DESMOPLASTIC = "Stroma: Desmoplastic";

    public static Scene scored() {
        return scoredOn(new BufferedImage(400, 200, BufferedImage.TYPE_INT_RGB));
    }

    public static Scene scoredOn(BufferedImage image) {
        var scene = new Scene(Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("a", image)), 10));
        scene.run();
        return scene;
    }

    public RunPlan plan() {
        return new RunPlan(imageData, Selection.WHOLE_SLIDE, Requests.SCORING);
    }

    public void run() {
        run(Requests.SCORING);
    }

    /** Writes the same result again, with the plan's kept sections coming back as fixed ones. */
    public void run(Options options) {
        RunPlan plan = new RunPlan(imageData, Selection.WHOLE_SLIDE, options);
        var models = new ArrayList<>(List.of(new Model(Task.TISSUE, "tissue", "ab", "")));
        if (options.scoresTumor()) {
            models.add(new Model(Task.TUMOR, "t", "cd", ""));
        }
        var sections = List.of(
                section(plan, options, 0, Map.of("Tumor", Shapes.union(List.of(strip(0, 20), strip(90, 100))),
                        "Mucosa", strip(20, 90)), List.of(focus(1, 0, 20, 0.9), focus(2, 90, 100, 0.3))),
                section(plan, options, 200,
                        Map.of("Mucosa", strip(200, 280), DESMOPLASTIC, strip(280, 290)), List.of()));
        Map<String, Geometry> marks = Map.of("Pen*", Shapes.union(List.of()), "Hair*", strip(290, 300));
        ResultWriter.write(imageData, plan, new SlideResult(sections, marks, models, Measures.NONE,
                List.of("dim"), 0, List.of(), Optional.empty(),
                Optional.of(heatMap(0, 2)).filter(map -> options.scoresTumor())));
    }

    /** Returns a map of 10 px cells in which these columns are certain. */
    public static SlideResult.Probabilities heatMap(int left, int right) {
        var picture = new BufferedImage(40, 20, BufferedImage.TYPE_BYTE_GRAY);
        picture.createGraphics().fillRect(left, 0, right - left, 10);
        var png = new ByteArrayOutputStream();
        try {
            ImageIO.write(picture, "png", png);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new SlideResult.Probabilities(png.toByteArray(), 100);
    }

    public PathObjectHierarchy hierarchy() {
        return imageData.getHierarchy();
    }

    public PathObject section(int number) {
        return Inventory.of(hierarchy()).sections().get(number - 1);
    }

    public List<Focus> foci() {
        Measuring.update(imageData);
        return Focus.all(Inventory.of(hierarchy()));
    }

    public PathObject focus(int number) {
        return foci().get(number - 1).object();
    }

    /** Returns the first section's Mucosa. */
    public PathObject mucosa() {
        return Inventory.of(hierarchy()).regionsOf(section(1)).stream()
                .filter(region -> "Mucosa".equals(region.getClassification())).findFirst().orElseThrow();
    }

    public Measures slideScores() {
        return Measuring.update(imageData).tumor().orElseThrow();
    }

    public static Geometry strip(int left, int right) {
        return Shapes.clean(Slides.box(left, 0, right, 100).getGeometry());
    }

    private static SlideResult.Focus focus(int number, int left, int right, double score) {
        return new SlideResult.Focus(
                number, strip(left, right), new Measures(Map.of("tumor_score", score), Map.of(), null), left + 5, 50);
    }

    private static SlideResult.Section section(
            RunPlan plan, Options options, int left, Map<String, Geometry> regions, List<SlideResult.Focus> foci) {
        Geometry outline = strip(left, left + 100);
        Optional<String> id = plan.scope.fixed().stream().filter(fixed -> fixed.geometry().intersects(outline))
                .map(Scope.FixedSection::id).findFirst();
        var facts = new Facts(
                "", 1, left == 0, left == 0 ? List.of() : List.of(0.0, 1.0, -1.0, 0.0, 0.0, 300.0), "", false, false);
        double hairMm2 = left == 0 ? 0 : 0.1;
        var values = new HashMap<>(
                Map.of("area_mm2", 1.0, "fragments", 1.0, "pen_area_mm2", 0.0, "usable_area_mm2", 1 - hairMm2));
        var areas = new LinkedHashMap<>(Map.of("Hair*", hairMm2));
        if (!options.scoresTumor()) {
            return new SlideResult.Section(
                    1, outline, id, facts, new Measures(values, areas, null), Map.of(), List.of());
        }
        List.of("Tumor", "Mucosa", DESMOPLASTIC).forEach(
                name -> areas.put(name, regions.containsKey(name) ? regions.get(name).getArea() / 1e4 : 0));
        values.putAll(
                Map.of("tumor_score", left == 0 ? 0.9 : 0, "largest_focus_mm2", left == 0 ? 0.2 : 0, "cut_off", 0.5));
        return new SlideResult.Section(
                1, outline, id, facts, new Measures(values, areas, "").withShares(), regions, foci);
    }
}
