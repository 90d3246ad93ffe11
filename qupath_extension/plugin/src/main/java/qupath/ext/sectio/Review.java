package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.Labels;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** Marks what a person has checked. Training takes nothing else as truth, and later runs keep what is marked. */
public final class Review {
    private Review() {
    }

    /** Says whether the whole image's sections and marks are right, so that all the rest is glass. */
    public static void markOutlines(ImageData<BufferedImage> imageData, boolean reviewed) {
        Current.change(imageData, () -> Labels.setReviewed(imageData.getHierarchy(), Task.TISSUE, reviewed));
    }

    /** Says whether the image's class regions, predicted or drawn, are right. */
    public static void markClasses(ImageData<BufferedImage> imageData, boolean reviewed) {
        Current.change(imageData, () -> Labels.setReviewed(imageData.getHierarchy(), Task.TUMOR, reviewed));
    }

    /** Says whether a person has been through the slide, for the worklist and for exports. */
    public static void markSlide(ImageData<BufferedImage> imageData, boolean reviewed) {
        Current.change(imageData, () -> Labels.setSlideReviewed(imageData.getHierarchy(), reviewed));
    }

    /** Takes a focus's verdict back. */
    public static void reopen(ImageData<BufferedImage> imageData, PathObject focus) {
        Current.change(imageData, () -> Focus.judge(imageData, focus, null));
    }

    /** Says that a focus is tumor. Later runs keep it. */
    public static void confirm(ImageData<BufferedImage> imageData, PathObject focus) {
        Current.change(imageData, () -> Focus.judge(imageData, focus, Table.TUMOR));
    }

    /** Says that a focus is no tumor but of another class, such as "Mucosa" or "Other". It then counts as that. */
    public static void reject(ImageData<BufferedImage> imageData, PathObject focus, String className) {
        if (className == null || className.isBlank() || className.matches("(?i) *(tumor|tissue) *")) {
            throw new SectioException("A rejected focus needs a class other than Tumor or Tissue, such as Other.");
        }
        Current.change(imageData, () -> Focus.judge(imageData, focus, className));
    }
}
