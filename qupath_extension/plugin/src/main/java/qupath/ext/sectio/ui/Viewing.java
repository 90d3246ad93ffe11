package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.List;
import java.util.function.BiConsumer;
import javafx.application.Platform;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.geom.util.AffineTransformation;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.events.PathObjectSelectionListener;
import qupath.lib.regions.ImagePlane;
import qupath.lib.roi.GeometryTools;

/** Shows the user a part of the slide. */
final class Viewing {
    private static final double MARGIN = 1.25;
    /** Enough surroundings to judge a tiny focus by. */
    private static final double SMALLEST_VIEW_UM = 600;

    private Viewing() {
    }

    /** Selects objects as QuPath's own lists do, with the last as the main one. */
    static void select(QuPathViewer viewer, List<PathObject> objects) {
        viewer.getHierarchy().getSelectionModel()
                .setSelectedObjects(objects, objects.isEmpty() ? null : objects.getLast());
    }

    /** Runs an action on the application thread whenever the selection in the viewer's image changes. */
    static void onSelection(QuPathGUI qupath, Runnable action) {
        PathObjectSelectionListener listener = (selected, before, all) -> Platform.runLater(action);
        BiConsumer<ImageData<BufferedImage>, ImageData<BufferedImage>> follow = (before, now) -> {
            if (before != null) {
                before.getHierarchy().getSelectionModel().removePathObjectSelectionListener(listener);
            }
            if (now != null) {
                now.getHierarchy().getSelectionModel().addPathObjectSelectionListener(listener);
            }
        };
        qupath.imageDataProperty().subscribe(follow);
        follow.accept(null, qupath.getImageData());
    }

    /** Moves the middle of the view by a map of the image's pixels, and turns it so that what was up stays up. */
    static void move(QuPathViewer viewer, AffineTransformation map) {
        var middle = new Coordinate(viewer.getCenterPixelX(), viewer.getCenterPixelY());
        double before = viewer.getRotation();
        var above = new Coordinate(middle.x - Math.sin(before), middle.y - Math.cos(before));
        map.transform(middle, middle);
        map.transform(above, above);
        double rotation = Math.atan2(middle.x - above.x, middle.y - above.y);
        // A round of all cuts ends level again, but for rounding.
        viewer.setRotation(Math.abs(rotation) < 1e-4 ? 0 : rotation);
        viewer.setCenterPixelLocation(middle.x, middle.y);
    }

    static void zoom(QuPathViewer viewer, List<PathObject> objects) {
        if (objects.isEmpty()) {
            return;
        }
        var box = new Envelope();
        objects.forEach(object -> box.expandToInclude(GeometryTools.roiToEnvelope(object.getROI())));
        Envelope turned = AffineTransformation.rotationInstance(viewer.getRotation())
                .transform(new GeometryFactory().toGeometry(box)).getEnvelopeInternal();
        ImagePlane plane = objects.getFirst().getROI().getImagePlane();
        double smallestPx = SMALLEST_VIEW_UM / Measuring.pixelSize(viewer.getImageData()).umX();
        double downsample = MARGIN * Math.max(
                Math.max(turned.getWidth(), smallestPx) / viewer.getView().getWidth(),
                Math.max(turned.getHeight(), smallestPx) / viewer.getView().getHeight());
        viewer.setZPosition(plane.getZ());
        viewer.setTPosition(plane.getT());
        viewer.setDownsampleFactor(downsample);
        viewer.setCenterPixelLocation(box.centre().x, box.centre().y);
    }
}
