package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/** Which models and options made an image's objects. It lies on the root object, so Undo takes it back too. */
public final class Provenance {
    private Provenance() {
    }

    /** Returns each model that an image's sections name, as "name (start of its checksum)". */
    public static List<String> models(PathObjectHierarchy hierarchy) {
        List<PathObject> sections = Inventory.of(hierarchy).sections();
        List<PathObject> holders = sections.isEmpty() ? List.of(hierarchy.getRootObject()) : sections;
        return Stream.of(Tags.MODEL, Tags.TUMOR_MODEL)
                .flatMap(key -> holders.stream().map(holder -> holder.getMetadata().get(key)))
                .filter(Objects::nonNull).distinct().toList();
    }

    /** Returns whether the whole image was segmented with these options and weights, and no score is awaited. */
    public static boolean isDone(ImageData<BufferedImage> imageData, Options options, List<Model> offered) {
        Map<String, String> recorded = imageData.getHierarchy().getRootObject().getMetadata();
        return text(options).equals(recorded.get(Tags.OPTIONS))
                && Stream.of(Tags.MODEL, Tags.TUMOR_MODEL).map(recorded::get).filter(Objects::nonNull)
                        .allMatch(offered.stream().map(Tags::describe).toList()::contains)
                && (options.tumorModel().isEmpty() || Measuring.update(imageData).sections().stream().allMatch(
                        section -> section.tumor().filter(scores -> !Measuring.CORRECTED.equals(scores.notScored()))
                                .isPresent()));
    }

    static void record(PathObject root, SlideResult result, Options options, Selection selection) {
        if (root.getMetadata().containsKey(Tags.TUMOR_MODEL)) {
            Scores.write(root, Optional.empty());
        }
        Tags.put(root, Tags.MODEL, model(result, Task.TISSUE));
        if (selection.isWholeSlide() || !options.tumorModel().isEmpty()) {
            Tags.put(root, Tags.TUMOR_MODEL, model(result, Task.TUMOR));
        }
        if (selection.isWholeSlide()) {
            Tags.put(root, Tags.OPTIONS, text(options));
        }
    }

    static String model(SlideResult result, Task task) {
        return result.models().stream().filter(model -> model.task() == task).findFirst().map(Tags::describe)
                .orElse(null);
    }

    private static String text(Options options) {
        return String.format(Locale.ROOT, "model=%s, tumor=%s, keep pen=%b, smallest section=%s, tta=%b",
                options.model(), options.tumorModel(), options.keepPen(), options.minSectionMm2(), options.tta())
                .toLowerCase(Locale.ROOT);
    }
}
