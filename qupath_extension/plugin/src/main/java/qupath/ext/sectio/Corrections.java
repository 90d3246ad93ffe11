package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.Collection;
import java.util.List;
import qupath.ext.sectio.objects.SectionEdits;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/**
 * Corrects an image's sections. Each correction renumbers and measures them, and is one step of Undo.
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
        new SectionEdits(CurrentProject.require(imageData)).renumber();
        CurrentProject.follow(imageData);
    }
}
