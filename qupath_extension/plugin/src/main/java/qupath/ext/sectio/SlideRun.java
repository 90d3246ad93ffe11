package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.rpc.Server;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.images.ServerPixels;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.ResultWriter;
import qupath.ext.sectio.objects.RunPlan;
import qupath.ext.sectio.objects.Selection;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Segments one image, which the user may go on editing meanwhile. */
record SlideRun(Supplier<Server> server, Options options, Monitor monitor) {
    private static final int MOST_ATTEMPTS = 3;
    private static final int MOST_NAMES = 4;

    /** Asks the server again if a section was edited while it worked, since new sections could overlap that one. */
    SectioResult segment(Supplier<ImageData<BufferedImage>> image, Selection selection, boolean logsStep) {
        for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
            ImageData<BufferedImage> before = Current.require(image.get());
            var pixels = new ServerPixels(before, selection.planeIn(before.getHierarchy()));
            var asked = new RunPlan(before, selection, options);
            SlideResult result = server.get().segment(pixels, options, asked.scope, monitor);
            ImageData<BufferedImage> imageData = image.get();
            var written = new AtomicReference<SectioResult>();
            Current.change(imageData, () -> {
                monitor.checkCancelled();
                var plan = new RunPlan(imageData, selection, options);
                if (plan.checksum.equals(asked.checksum)) {
                    SlideMeasures measures = ResultWriter.write(imageData, plan, result);
                    written.set(SectioResult.of(imageData.getHierarchy(), measures, result.models(),
                            notices(plan, result, pixels)));
                }
            });
            if (written.get() != null) {
                if (logsStep) {
                    WorkflowSteps.log(imageData, options, !selection.isWholeSlide());
                }
                return written.get();
            }
        }
        throw new SectioException(
                "The sections kept changing while Sectio worked, so nothing was added. Try again after editing.");
    }

    /** Fits the cuts of each piece on to its best anew, and changes nothing else. It is no step of Undo. */
    void align(ImageData<BufferedImage> imageData) {
        var pixels = new ServerPixels(imageData, Selection.WHOLE_SLIDE.planeIn(imageData.getHierarchy()));
        var outlinesOnly = new Options(options.model(), "", options.device(), options.keepPen(),
                options.minSectionMm2(), false, options.sections(), false);
        Cuts.align(imageData, scope -> server.get().segment(pixels, outlinesOnly, scope, monitor));
    }

    private List<String> notices(RunPlan plan, SlideResult result, ServerPixels pixels) {
        var notices = new ArrayList<>(result.notices());
        if (!plan.kept.isEmpty()) {
            notices.add("Kept, with your work on them" + (plan.scope.cores().isEmpty() ? "" : " or outside the grid")
                    + ": " + names(plan.kept) + ".");
        }
        if (!plan.scored.isEmpty()) {
            notices.add("Kept, with their tumor scores: " + names(plan.scored) + ".");
        }
        List<PathObject> beyond = plan.avoided.stream().filter(section -> Tags.number(section) != 0).toList();
        if (!beyond.isEmpty()) {
            notices.add("Left alone, as they reach beyond the selection: " + names(beyond) + ".");
        }
        if (result.droppedSections() > 0) {
            notices.add("Left out, as smaller than the smallest section: " + result.droppedSections() + ".");
        }
        notices.addAll(pixels.notices());
        notices.forEach(notice -> Sectio.LOGGER.info("Sectio: {}", notice));
        return notices;
    }

    private static String names(List<PathObject> sections) {
        return sections.stream().limit(MOST_NAMES).map(PathObject::getDisplayedName).collect(Collectors.joining(", "))
                + (sections.size() > MOST_NAMES ? " and " + (sections.size() - MOST_NAMES) + " more" : "");
    }
}
