package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.objects.Labels;
import qupath.lib.images.ImageData;

/** Marks what a person has checked. Training takes nothing else as truth, and later runs keep what is marked. */
public final class Review {
    private Review() {
    }

    /** Says whether the whole image's sections and pen marks are right, so that all the rest is glass. */
    public static void markOutlines(ImageData<BufferedImage> imageData, boolean reviewed) {
        mark(imageData, Task.TISSUE, reviewed);
    }

    /** Says whether the image's class regions, predicted or drawn, are right. */
    public static void markClasses(ImageData<BufferedImage> imageData, boolean reviewed) {
        mark(imageData, Task.TUMOR, reviewed);
    }

    private static void mark(ImageData<BufferedImage> imageData, Task task, boolean reviewed) {
        Labels.setReviewed(CurrentProject.require(imageData).getHierarchy(), task, reviewed);
        CurrentProject.follow(imageData);
    }
}
