package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.images.ServerPixels;
import qupath.ext.sectio.objects.ResultWriter;
import qupath.ext.sectio.objects.RunPlan;
import qupath.ext.sectio.objects.Selection;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.ImageServerMetadata;
import qupath.lib.objects.PathObject;

/** Segments one image, which the user may go on editing meanwhile. */
final class SlideRun {
    private static final Logger LOGGER = LoggerFactory.getLogger(Sectio.class);
    private static final int MOST_ATTEMPTS = 3;
    private static final int MOST_NAMES = 4;

    private final Supplier<Server> server;
    private final Options options;
    private final Monitor monitor;

    SlideRun(Supplier<Server> server, Options options, Monitor monitor) {
        this.server = server;
        this.options = options;
        this.monitor = monitor;
    }

    /** Asks the server again if a section was edited while it worked, since new sections could overlap that one. */
    SectioResult run(Supplier<ImageData<BufferedImage>> image, Selection selection) {
        for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
            ImageData<BufferedImage> before = image.get();
            ServerPixels.check(before);
            RunPlan asked = RunPlan.of(before, selection, options);
            var pixels = new ServerPixels(before, asked.plane());
            SlideResult result = server.get().segment(pixels, options, asked.scope(), monitor);
            ImageData<BufferedImage> imageData = image.get();
            synchronized (imageData.getHierarchy()) {
                monitor.checkCancelled();
                RunPlan plan = RunPlan.of(imageData, selection, options);
                if (plan.checksum().equals(asked.checksum())) {
                    return write(imageData, plan, result, pixels.wasBlank());
                }
            }
        }
        throw new SectioException(Kind.INVALID_INPUT,
                "The sections kept changing while Sectio worked, so nothing was added. Try again after editing.");
    }

    private SectioResult write(
            ImageData<BufferedImage> imageData, RunPlan plan, SlideResult result, boolean wasBlank) {
        long start = System.nanoTime();
        SlideMeasures measures = ResultWriter.write(imageData, plan, options, result);
        LOGGER.debug("Added the objects in {} ms", Duration.ofNanos(System.nanoTime() - start).toMillis());
        List<String> notices = notices(plan, result, imageData.getServerMetadata());
        if (wasBlank) {
            notices.add("The image is wholly white or transparent. If it has an alpha channel, save it without.");
        }
        notices.forEach(notice -> LOGGER.info("Sectio: {}", notice));
        return SectioResult.of(imageData.getHierarchy(), measures, result.models(), notices);
    }

    private List<String> notices(RunPlan plan, SlideResult result, ImageServerMetadata image) {
        var notices = new ArrayList<>(result.notices());
        if (!plan.kept().isEmpty()) {
            notices.add("Kept, with your work on them" + (plan.scope().cores().isEmpty() ? "" : " or outside the grid")
                    + ": " + names(plan.kept()) + ".");
        }
        if (!plan.scored().isEmpty()) {
            notices.add("Kept, with their tumor scores: " + names(plan.scored()) + ".");
        }
        List<PathObject> beyond = plan.avoided().stream().filter(section -> Tags.number(section) != 0).toList();
        if (!beyond.isEmpty()) {
            notices.add("Left alone, as they reach beyond the selection: " + names(beyond) + ".");
        }
        if (result.droppedSections() > 0) {
            notices.add("Left out, as smaller than the smallest section: " + result.droppedSections() + ".");
        }
        if (image.getSizeZ() * image.getSizeT() > 1) {
            notices.add("Only one plane was segmented: z = " + plan.plane().getZ() + ", t = " + plan.plane().getT()
                    + ". To choose another, segment inside an annotation on it.");
        }
        return notices;
    }

    private static String names(List<PathObject> sections) {
        return sections.stream().limit(MOST_NAMES).map(PathObject::getDisplayedName).collect(Collectors.joining(", "))
                + (sections.size() > MOST_NAMES ? " and " + (sections.size() - MOST_NAMES) + " more" : "");
    }
}
