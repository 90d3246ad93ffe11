package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import qupath.ext.sectio.objects.SectionEdits;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/**
 * Corrects an image's sections. Each correction measures them anew, can be undone, and outlasts later runs.
 * Tumor scores follow, as they are measured from the regions and foci that lie in each section.
 */
public final class Corrections {
    private Corrections() {
    }

    /** Makes one section of the two or more among these objects, with all their children, and returns it. */
    public static PathObject merge(ImageData<BufferedImage> imageData, Collection<? extends PathObject> sections) {
        PathObject merged = new SectionEdits(CurrentProject.require(imageData)).merge(sections);
        CurrentProject.follow(imageData);
        return merged;
    }

    /** Divides a section along a line annotation that runs across it or between its fragments, and returns both. */
    public static List<PathObject> split(ImageData<BufferedImage> imageData, PathObject line) {
        List<PathObject> halves = new SectionEdits(CurrentProject.require(imageData)).split(line);
        CurrentProject.follow(imageData);
        return halves;
    }

    /** Numbers the sections from 1 in reading order, and measures those that were drawn or edited. */
    public static void renumber(ImageData<BufferedImage> imageData) {
        edit(imageData, SectionEdits::renumber);
    }

    /** Says that these sections, and the other cuts of their pieces, are one piece. {@link Sectio#align} fits them. */
    public static void joinCuts(ImageData<BufferedImage> imageData, Collection<? extends PathObject> sections) {
        edit(imageData, edits -> edits.join(sections));
    }

    /** Says that each of these sections is a piece of its own. */
    public static void partCuts(ImageData<BufferedImage> imageData, Collection<? extends PathObject> sections) {
        edit(imageData, edits -> edits.part(sections));
    }

    /** Makes a section the best cut of its piece. */
    public static void chooseBestCut(ImageData<BufferedImage> imageData, PathObject section) {
        edit(imageData, edits -> edits.chooseBest(Stream.ofNullable(section).toList()));
    }

    /** Makes QuPath's TMA grid from the one that Sectio found. */
    public static void makeGrid(ImageData<BufferedImage> imageData) {
        edit(imageData, SectionEdits::makeGrid);
    }

    private static void edit(ImageData<BufferedImage> imageData, Consumer<SectionEdits> edit) {
        edit.accept(new SectionEdits(CurrentProject.require(imageData)));
        CurrentProject.follow(imageData);
    }
}
