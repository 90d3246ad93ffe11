package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.Version;
import qupath.ext.sectio.client.sections.Table.Level;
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

    /** Returns whether this version segmented the whole image with these options and weights, and no score is due. */
    public static boolean isDone(ImageData<BufferedImage> imageData, Options options, List<Model> offered) {
        Map<String, String> recorded = imageData.getHierarchy().getRootObject().getMetadata();
        List<String> models = offered.stream().map(Tags::describe).toList();
        boolean isSegmented = text(options.withTumorModel("").withTta(false)).equals(recorded.get(Tags.OPTIONS))
                && models.contains(recorded.getOrDefault(Tags.MODEL, ""))
                && new Cores(imageData.getHierarchy()).checksum().equals(recorded.getOrDefault(Tags.GRID, ""));
        return isSegmented && (options.tumorModel().isEmpty() || text(options).equals(recorded.get(Tags.TUMOR_OPTIONS))
                && models.contains(recorded.getOrDefault(Tags.TUMOR_MODEL, ""))
                && Measuring.update(imageData).sections().stream()
                        .noneMatch(section -> SectionMeasuring.awaitsScore(section.measures())));
    }

    /** Returns the models and options, for comparing. */
    static List<String> recorded(PathObject root) {
        return Stream.of(Tags.MODEL, Tags.TUMOR_MODEL, Tags.OPTIONS, Tags.TUMOR_OPTIONS)
                .map(root.getMetadata()::get).toList();
    }

    static boolean keepsPen(PathObject root) {
        return root.getMetadata().getOrDefault(Tags.OPTIONS, "").contains("keep pen=true");
    }

    static void record(ImageData<BufferedImage> imageData, SlideResult result, Options options, Selection selection) {
        PathObject root = imageData.getHierarchy().getRootObject();
        boolean scoresTumor = !options.tumorModel().isEmpty();
        Tags.put(root, Tags.MODEL, model(result, Task.TISSUE));
        if (scoresTumor) {
            Tags.put(root, Tags.TUMOR_MODEL, model(result, Task.TUMOR));
        }
        Stream<String> earlierFlags = Stream.ofNullable(root.getMetadata().get(Tags.FLAGS))
                .filter(keys -> !selection.isWholeSlide()).flatMap(keys -> Stream.of(keys.split(" ")));
        Tags.put(root, Tags.FLAGS,
                Stream.concat(earlierFlags, result.flags().stream()).distinct().collect(Collectors.joining(" ")));
        if (selection.isWholeSlide()) {
            Stored.write(root, Level.SLIDE, result.measures());
            Tags.set(root, Tags.MICROARRAY, result.microarray().isPresent());
            Tags.put(root, Tags.GRID, new Cores(imageData.getHierarchy()).checksum());
            Cores.recordFound(imageData, result.microarray());
            Tags.put(root, Tags.OPTIONS, text(options.withTumorModel("").withTta(false)));
            if (scoresTumor) {
                Tags.put(root, Tags.TUMOR_OPTIONS, text(options));
            }
        }
    }

    static String model(SlideResult result, Task task) {
        return result.models().stream().filter(model -> model.task() == task).findFirst().map(Tags::describe)
                .orElse(null);
    }

    private static String text(Options options) {
        return ("version=" + Version.current() + ", model=" + options.model() + ", tumor=" + options.tumorModel()
                + ", keep pen=" + options.keepPen() + ", smallest section=" + options.minSectionMm2()
                + ", sections=" + options.sections() + ", tta=" + options.tta() + ", blur=" + options.blur())
                .toLowerCase(Locale.ROOT);
    }
}
