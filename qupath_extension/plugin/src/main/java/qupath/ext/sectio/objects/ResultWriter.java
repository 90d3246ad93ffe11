package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Outline;
import qupath.ext.sectio.client.Section;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Puts a whole result into an image as one change, which is one step of Undo. */
public final class ResultWriter {
    /** What is left of a new shape beside one that the user kept is mostly slivers along its edge. */
    private static final double SLIVER_MM2 = 0.002;

    private final ImageData<BufferedImage> imageData;
    private final RunPlan plan;
    private final SlideResult result;
    private final Inventory inventory;
    private final PathObject root;
    private final Set<PathObject> obsolete = new LinkedHashSet<>();
    /** Everything that can fail is computed first, so that a failure leaves the image as it was. */
    private final List<Runnable> changes = new ArrayList<>();

    private ResultWriter(ImageData<BufferedImage> imageData, RunPlan plan, SlideResult result) {
        this.imageData = imageData;
        this.plan = plan;
        this.result = result;
        inventory = Inventory.of(imageData.getHierarchy());
        root = imageData.getHierarchy().getRootObject();
    }

    /** Writes the result. The caller has held the hierarchy's lock since it made the plan. */
    public static SlideMeasures write(
            ImageData<BufferedImage> imageData, RunPlan plan, Options options, SlideResult result) {
        return new ResultWriter(imageData, plan, result).write(options);
    }

    private SlideMeasures write(Options options) {
        obsolete.addAll(plan.replaced());
        Stream.concat(plan.replaced().stream(), plan.kept().stream())
                .flatMap(section -> inventory.regionsOf(section).stream())
                .filter(Tags::isUntouched).forEach(obsolete::add);
        if (plan.selection().isWholeSlide()) {
            inventory.regions().stream().filter(Tags::isUntouched).forEach(obsolete::add);
        }
        for (Section section : result.sections()) {
            section.fixedId().ifPresentOrElse(id -> plan.kept().stream().filter(kept -> RunPlan.idOf(kept).equals(id))
                    .findFirst().ifPresent(kept -> score(kept, section)), () -> add(section));
        }
        replacePen();

        // Or corrections that were never measured would count as newer than the scores that they now get.
        Measuring.update(imageData);
        Annotations.remove(imageData.getHierarchy(), obsolete);
        changes.forEach(Runnable::run);
        Numbering.renumber(imageData.getHierarchy());
        Provenance.record(root, result, options, plan.selection());
        SlideMeasures measures = Measuring.update(imageData);
        imageData.getHierarchy().fireHierarchyChangedEvent(this);
        return measures;
    }

    private void add(Section section) {
        Outline outline = section.outline();
        PathObject object = Annotations.predicted(Annotations.SECTION, outline, outline.geometry(), plan.plane());
        outline.measurements().forEach(object.getMeasurementList()::put);
        object.getMeasurementList().put(Vocabulary.AREA, pixelSize().toMm2(object.getROI().getArea()));
        Tags.put(object, Tags.MODEL, Provenance.model(result, Task.TISSUE));
        changes.add(() -> root.addChildObject(object));
        score(object, section);
    }

    private void score(PathObject object, Section section) {
        List<PathObject> keptRegions = inventory.regionsOf(object).stream()
                .filter(region -> !obsolete.contains(region)).toList();
        Geometry taken = Annotations.union(keptRegions);
        List<PathObject> regions = section.regions().parallelStream()
                .flatMap(region -> besides(taken, Annotations.REGION, region).stream()).toList();
        changes.add(() -> {
            object.addChildObjects(regions);
            Scores.write(object, TumorScores.read(section.outline().measurements(), section.suspicion()));
            Tags.put(object, Tags.TUMOR_MODEL, Provenance.model(result, Task.TUMOR));
            // No checksum equals "outdated", so the user's regions are then measured in place of the prediction.
            Tags.put(object, Tags.REGIONS, keptRegions.stream().anyMatch(Tags::isUsersWord) ? "outdated" : null);
        });
    }

    private void replacePen() {
        List<PathObject> marks = inventory.all().filter(each -> Tags.wasMadeAs(each, Annotations.PEN)).toList();
        // New pen would bring back what the user erased.
        if (plan.selection().isWholeSlide() && marks.stream().anyMatch(Tags::isUsersWord)) {
            return;
        }
        List<PathObject> untouched = marks.stream().filter(Tags::isUntouched).filter(plan.selection()::reaches)
                .toList();
        obsolete.addAll(untouched);
        Geometry outside = Shapes.minus(
                Annotations.union(plan.selection().isWholeSlide() ? List.of() : untouched), plan.selection().area());
        Geometry all = Shapes.union(
                Stream.concat(Stream.of(outside), result.pen().stream().map(Outline::geometry)).toList());
        Geometry taken = Annotations.union(Stream.concat(inventory.pen().stream(), marks.stream())
                .filter(mark -> !obsolete.contains(mark)).toList());
        int color = result.pen().stream().findFirst().map(Outline::color).orElse(0);
        besides(taken, Annotations.PEN, new Outline(all, Vocabulary.PEN, color, Map.of())).ifPresent(pen -> {
            Tags.put(pen, Tags.MODEL, Provenance.model(result, Task.TISSUE));
            changes.add(() -> root.addChildObject(pen));
        });
    }

    private Optional<PathObject> besides(Geometry taken, String kind, Outline outline) {
        Geometry free = taken.isEmpty() ? outline.geometry()
                : Shapes.withoutSlivers(Shapes.minus(outline.geometry(), taken), pixelSize(), SLIVER_MM2);
        return Optional.of(free).filter(geometry -> !geometry.isEmpty())
                .map(geometry -> Annotations.predicted(kind, outline, geometry, plan.plane()));
    }

    private PixelSize pixelSize() {
        return Measuring.pixelSize(imageData);
    }
}
