package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import qupath.ext.sectio.objects.Cores;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.Measuring;
import qupath.ext.sectio.objects.Numbering;
import qupath.ext.sectio.objects.SectionEdits;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/**
 * Corrects an image's sections. Each correction measures them anew, can be undone, and outlasts later runs. One that is
 * refused changes nothing. Tumor scores follow, as they are measured from the regions and foci in each section.
 */
public final class Corrections {
    private Corrections() {
    }

    /** Makes one section of the two or more among these objects, with all their children, and returns it. */
    public static PathObject merge(ImageData<BufferedImage> imageData, Collection<? extends PathObject> sections) {
        var merged = new AtomicReference<PathObject>();
        correct(imageData, () -> merged.set(SectionEdits.merge(imageData, sections)));
        return merged.get();
    }

    /** Divides a section along a line annotation that runs across it or between its fragments, and returns both. */
    public static List<PathObject> split(ImageData<BufferedImage> imageData, PathObject line) {
        var halves = new ArrayList<PathObject>();
        correct(imageData, () -> halves.addAll(SectionEdits.split(imageData, line)));
        return halves;
    }

    /** Numbers the sections from 1 in reading order, and measures those that were drawn or edited. */
    public static void renumber(ImageData<BufferedImage> imageData) {
        correct(imageData, () -> Numbering.renumberSections(imageData));
    }

    /** Says that these sections, and the other cuts of their pieces, are one piece. {@link Sectio#align} fits them. */
    public static void joinCuts(ImageData<BufferedImage> imageData, Collection<? extends PathObject> sections) {
        correct(imageData, () -> Cuts.join(imageData, sections));
    }

    /** Says that each of these sections is a piece of its own. */
    public static void partCuts(ImageData<BufferedImage> imageData, Collection<? extends PathObject> sections) {
        correct(imageData, () -> Cuts.part(imageData, sections));
    }

    /** Makes a section the best cut of its piece. */
    public static void chooseBestCut(ImageData<BufferedImage> imageData, PathObject section) {
        correct(imageData, () -> Cuts.chooseBest(imageData, section));
    }

    /** Makes QuPath's TMA grid from the one that Sectio found. */
    public static void makeGrid(ImageData<BufferedImage> imageData) {
        Current.change(imageData, () -> Cores.makeGrid(imageData));
    }

    private static void correct(ImageData<BufferedImage> imageData, Runnable correction) {
        Current.change(imageData, () -> {
            Measuring.pixelSize(imageData);
            correction.run();
            Measuring.update(imageData);
            imageData.getHierarchy().fireHierarchyChangedEvent(Corrections.class);
        });
    }
}
