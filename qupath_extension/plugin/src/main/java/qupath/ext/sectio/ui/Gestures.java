package qupath.ext.sectio.ui;

import java.awt.geom.Point2D;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import javafx.event.EventHandler;
import javafx.scene.input.MouseButton;
import javafx.scene.input.MouseEvent;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.geom.Point2;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.gui.viewer.tools.PathTools;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjectTools;
import qupath.lib.objects.PathObjects;
import qupath.lib.roi.ROIs;

/** What the mouse does differently on Sectio's objects. It sees the active viewer's events before QuPath's tools do. */
final class Gestures implements EventHandler<MouseEvent> {
    /** While set, it takes the next drag as a line. That never enters the hierarchy, so Undo cannot bring it back. */
    Consumer<PathObject> lineTaker;

    private final LiveImage live;
    private final List<Point2> line = new ArrayList<>();
    private boolean panning;

    Gestures(LiveImage live) {
        this.live = live;
        // Adding a filter again changes nothing.
        live.qupath.viewerProperty().subscribe(viewer -> viewer.getView().addEventFilter(MouseEvent.ANY, this));
    }

    @Override
    public void handle(MouseEvent event) {
        QuPathViewer viewer = live.qupath.getViewer();
        if (event.getButton() != MouseButton.PRIMARY || viewer.getHierarchy() == null
                || event.getSource() != viewer.getView()) {
            return;
        }
        Point2D at = viewer.componentPointToImagePoint(event.getX(), event.getY(), null, false);
        if (panning && event.getEventType() == MouseEvent.MOUSE_RELEASED) {
            panning = false;
            viewer.setSpaceDown(false);
        } else if (lineTaker != null && !viewer.isSpaceDown()) {
            draw(viewer, event, at);
        } else if (event.getEventType() == MouseEvent.MOUSE_PRESSED && viewer.getActiveTool() == PathTools.MOVE
                && !event.isAltDown() && !event.isShortcutDown()) {
            if (event.getClickCount() == 1) {
                panInsteadOfMoving(viewer, at);
            } else if (event.getClickCount() == 2) {
                selectSectionFirst(viewer, event, at);
            }
        }
    }

    private void draw(QuPathViewer viewer, MouseEvent event, Point2D at) {
        event.consume();
        boolean isLast = event.getEventType() == MouseEvent.MOUSE_RELEASED;
        if (isLast || event.getEventType() == MouseEvent.MOUSE_PRESSED
                || event.getEventType() == MouseEvent.MOUSE_DRAGGED) {
            line.add(new Point2(at.getX(), at.getY()));
            PathObject drawn = PathObjects.createAnnotationObject(ROIs.createPolylineROI(line, viewer.getImagePlane()));
            // The viewer paints the selected object, in the hierarchy or not.
            viewer.setSelectedObject(isLast ? null : drawn);
            if (isLast) {
                line.clear();
                lineTaker.accept(drawn);
            }
        }
    }

    /** A selected section or focus can fill the viewer, and a drag that is meant to pan would move it. */
    private void panInsteadOfMoving(QuPathViewer viewer, Point2D at) {
        PathObject selected = viewer.getSelectedObject();
        if (selected != null && Tags.isSectios(selected) && !viewer.isSpaceDown()) {
            panning = !viewer.getROIEditor().grabHandle(at.getX(), at.getY(), viewer.getMaxROIHandleSize(), false);
            viewer.getROIEditor().resetActiveHandle();
            viewer.setSpaceDown(panning);
        }
    }

    /** QuPath would take the innermost region. That is left to a double-click in a section that is selected already. */
    private void selectSectionFirst(QuPathViewer viewer, MouseEvent event, Point2D at) {
        Collection<PathObject> here = PathObjectTools.getObjectsForLocation(
                viewer.getHierarchy(), at.getX(), at.getY(), viewer.getZPosition(), viewer.getTPosition(), 0);
        Optional<PathObject> section = live.state.get().sections().stream().filter(here::contains).findFirst();
        section.filter(found -> found != viewer.getSelectedObject() && here.stream().allMatch(
                other -> Tags.isSectios(other) || other.getROI().getArea() >= found.getROI().getArea()))
                .ifPresent(found -> {
                    viewer.setSelectedObject(found);
                    event.consume();
                });
    }
}
