package qupath.ext.sectio.objects;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Which models and options made an image's objects. It lies on the root object, so Undo takes it back too. */
public final class Provenance {
    private Provenance() {
    }

    /** Returns whether this version segmented the whole image with these options and weights, and no score is due. */
    public static boolean isDone(ImageData<?> imageData, Options options, List<Model> offered) {
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        UnaryOperator<String> recorded = key -> inventory.root.getMetadata().getOrDefault(key, "");
        List<String> models = offered.stream().map(Model::label).toList();
        boolean isSegmented = text(options, false).equals(recorded.apply(Tags.OPTIONS))
                && models.contains(recorded.apply(Tags.MODEL))
                && inventory.cores.checksum().equals(recorded.apply(Tags.GRID));
        return isSegmented && (!options.scoresTumor() || text(options, true).equals(recorded.apply(Tags.TUMOR_OPTIONS))
                && models.contains(recorded.apply(Tags.TUMOR_MODEL))
                && Measuring.update(imageData).sections().stream().noneMatch(SectionMeasuring::awaitsScore));
    }

    /** Returns the models and options, for comparing. */
    static List<String> recorded(PathObject root) {
        return Stream.of(Tags.MODEL, Tags.TUMOR_MODEL, Tags.OPTIONS, Tags.TUMOR_OPTIONS)
                .map(root.getMetadata()::get).toList();
    }

    static boolean keepsPen(PathObject root) {
        return root.getMetadata().getOrDefault(Tags.OPTIONS, "").contains("keep pen=true");
    }

    static void record(ImageData<?> imageData, RunPlan plan, SlideResult result) {
        PathObject root = plan.inventory.root;
        Tags.put(root, Tags.MODEL, result.model(Task.TISSUE));
        if (plan.options.scoresTumor()) {
            Tags.put(root, Tags.TUMOR_MODEL, result.model(Task.TUMOR));
        }
        var flags = new LinkedHashSet<>(plan.selection.isWholeSlide() ? List.of() : Tags.words(root, Tags.FLAGS));
        flags.addAll(result.flags());
        Tags.put(root, Tags.FLAGS, String.join(" ", flags));
        if (plan.selection.isWholeSlide()) {
            Stored.write(root, Level.SLIDE, result.measures());
            Tags.set(root, Tags.MICROARRAY, result.microarray().isPresent());
            Tags.put(root, Tags.GRID, plan.inventory.cores.checksum());
            Cores.recordFound(imageData, result.microarray());
            Tags.put(root, Tags.OPTIONS, text(plan.options, false));
            if (plan.options.scoresTumor()) {
                Tags.put(root, Tags.TUMOR_OPTIONS, text(plan.options, true));
            }
        }
    }

    private static String text(Options options, boolean withTumor) {
        return ("version=" + Jar.VERSION + ", model=" + options.model() + ", tumor="
                + (withTumor ? options.tumorModel() : "") + ", keep pen=" + options.keepPen() + ", smallest section="
                + options.minSectionMm2() + ", sections=" + options.sections() + ", tta=" + (withTumor && options.tta())
                + ", blur=" + options.blur()).toLowerCase(Locale.ROOT);
    }
}
