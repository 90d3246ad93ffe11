package qupath.ext.sectio.ui;

import java.util.List;
import org.locationtech.jts.geom.Envelope;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.objects.PathObject;
import qupath.lib.regions.ImagePlane;

/** Shows the user a part of the slide. */
final class Viewing {
    private static final double MARGIN = 1.25;
    /** Enough surroundings to judge a tiny focus by. */
    private static final double SMALLEST_VIEW_UM = 600;

    private Viewing() {
    }

    /** Selects objects with none as the main one, which a drag that is meant to pan the slide would move. */
    static void highlight(QuPathViewer viewer, List<PathObject> objects) {
        viewer.getHierarchy().getSelectionModel().setSelectedObjects(objects, null);
    }

    static void zoom(QuPathViewer viewer, Envelope box, ImagePlane plane) {
        double smallestPx = SMALLEST_VIEW_UM / Measuring.pixelSize(viewer.getImageData()).umX();
        double downsample = MARGIN * Math.max(
                Math.max(box.getWidth(), smallestPx) / viewer.getView().getWidth(),
                Math.max(box.getHeight(), smallestPx) / viewer.getView().getHeight());
        viewer.setZPosition(plane.getZ());
        viewer.setTPosition(plane.getT());
        viewer.setDownsampleFactor(downsample);
        viewer.setCenterPixelLocation(box.centre().x, box.centre().y);
    }
}
