package qupath.ext.sectio.ui;

import static org.assertj.core.api.Assertions.assertThat;

import java.awt.image.BufferedImage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javafx.application.Platform;
import javafx.event.Event;
import javafx.event.EventType;
import javafx.geometry.Point2D;
import javafx.scene.control.ScrollPane;
import javafx.scene.control.TableView;
import javafx.scene.input.KeyCode;
import javafx.scene.input.KeyEvent;
import javafx.scene.input.MouseButton;
import javafx.scene.input.MouseEvent;
import javafx.scene.input.PickResult;
import javafx.stage.Window;
import qupath.ext.sectio.Scene;
import qupath.ext.sectio.Slides;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.Focus;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Inventory;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.projects.Project;

/** Works QuPath's window as a user does. A step that goes wrong ends the program with its error. */
public final class Walkthrough extends Driver {
    private final Scene scene = Scene.scored();

    public static void main(String[] arguments) {
        start(Walkthrough::new);
    }

    @Override
    void work() throws Exception {
        openScoredSlideWithEveryButtonInView();
        reviewOneFocus();
        reviewByKeyboardWithoutQuPathsUndo();
        stepThroughTheCutsUnderTheHeatMap();
        stepToAMirroredCut();
        selectSectionsAndPan();
        splitAndUndo();
        holdSpaceAsTrainingEnds();
        switchImageDuringARun();
        workThroughTheProject();
    }

    private void openScoredSlideWithEveryButtonInView() throws Exception {
        run(() -> {
            viewer.setImageData(scene.imageData());
            choose("Show options and sections");
        });
        await(() -> pane().lookup(".table-view") != null && table().getItems().size() == 2);
        run(() -> tumorScoring().getSelectionModel().select(1));
        type(KeyCode.Y);
        await(() -> shows("No focus is selected"));
        await(() -> {
            var scrolling = (ScrollPane) pane().lookup(".scroll-pane");
            double bottom = scrolling.localToScene(scrolling.getLayoutBounds()).getMaxY();
            return button("Export…").localToScene(button("Export…").getLayoutBounds()).getMaxY() <= bottom;
        });
    }

    private void reviewOneFocus() throws Exception {
        run(() -> button("Most suspicious focus").fire());
        assertThat(selection()).containsExactly(scene.focus(1));
        await(() -> !button("Reject").isDisabled());
        run(() -> button("Reject").fire());
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.3);

        assertThat(selection()).containsExactly(scene.focus(2));
        run(() -> qupath.getUndoRedoManager().undoOnce());
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.9);
        awaitTable();
    }

    private void reviewByKeyboardWithoutQuPathsUndo() throws Exception {
        type(KeyCode.J, KeyCode.J, KeyCode.K);
        assertThat(selection()).containsExactly(scene.focus(1));
        run(() -> List.of(KeyEvent.KEY_PRESSED, KeyEvent.KEY_PRESSED, KeyEvent.KEY_RELEASED)
                .forEach(type -> key(viewer.getView(), type, KeyCode.X)));
        assertThat(scene.foci()).extracting(Focus::verdict).as("a held key").containsExactly("rejected", null);
        type(KeyCode.Y);
        assertThat(scene.foci()).extracting(Focus::verdict).containsExactly("rejected", "confirmed");

        run(() -> qupath.getUndoRedoManager().clear());
        type(KeyCode.U, KeyCode.U);
        assertThat(scene.foci()).extracting(Focus::verdict).containsExactly(null, null);
        assertThat(scene.slideScores().tumorScore()).isEqualTo(0.9);
        assertThat(selection()).containsExactly(scene.focus(1));
    }

    private void stepThroughTheCutsUnderTheHeatMap() throws Exception {
        type(KeyCode.E);
        await(() -> !viewer.getCustomOverlayLayers().isEmpty());
        run(() -> viewer.setCenterPixelLocation(10, 20));
        Point2D neighbour = get(() -> inScene(15, 27));
        type(KeyCode.T);
        assertThat(get(() -> inScene(273, 15)).distance(neighbour)).isLessThan(0.01);
        type(KeyCode.T, KeyCode.E);
        assertThat(get(() -> inScene(15, 27)).distance(neighbour)).isLessThan(0.01);
        assertThat(viewer.isRotated()).isFalse();
        assertThat(viewer.getCustomOverlayLayers()).isEmpty();
    }

    private void stepToAMirroredCut() throws Exception {
        scene.section(2).getMetadata().put("sectio.to_best", "0 1 1 0 0 -200");
        List<Point2D> before = get(() -> List.of(inScene(15, 27), inScene(40, 20)));
        type(KeyCode.T);
        assertThat(get(() -> inScene(227, 15).distance(before.get(0)) + inScene(220, 40).distance(before.get(1))))
                .isLessThan(0.01);
        run(() -> table().getSelectionModel().clearSelection());
        run(() -> click(210, 30, 2));
        assertThat(selection()).as("the mouse is mirrored too").containsExactly(scene.section(2));
        type(KeyCode.T);
        assertThat(viewer.getView().getScaleX()).isOne();
        type(KeyCode.T, KeyCode.J);
        assertThat(viewer.getView().getScaleX()).as("a focus is shown as it lies").isOne();
        run(() -> viewer.setRotation(0));
    }

    private void selectSectionsAndPan() throws Exception {
        run(() -> table().getSelectionModel().clearAndSelect(1));
        assertThat(viewer.getSelectedObject()).isSameAs(scene.section(2));

        run(() -> click(50, 50, 2));
        assertThat(selection()).containsExactly(scene.section(1));
        double centre = viewer.getCenterPixelX();
        run(() -> drag(50, 50, 70, 50));
        assertThat(viewer.getCenterPixelX()).isLessThan(centre);
        assertThat(scene.section(1).getROI().getBoundsX()).isZero();

        run(() -> click(50, 50, 2));
        assertThat(selection()).containsExactly(scene.mucosa());
    }

    private void splitAndUndo() throws Exception {
        int objects = scene.hierarchy().nObjects();
        run(() -> scene.hierarchy().fireHierarchyChangedEvent(this));
        run(() -> button("Split").fire());
        run(() -> drag(250, -5, 250, 110));
        assertThat(Inventory.of(scene.hierarchy()).sections()).hasSize(3);

        run(() -> qupath.getUndoRedoManager().undoOnce());
        assertThat(Inventory.of(scene.hierarchy()).sections()).hasSize(2);
        assertThat(scene.hierarchy().nObjects()).isEqualTo(objects);
    }

    private void holdSpaceAsTrainingEnds() throws Exception {
        CompletableFuture<Boolean> adopted = CompletableFuture.supplyAsync(() -> Questions.adopts(
                new TrainResult(new Model(Task.TISSUE, "Ours", "", ""), false, "Worse")), Platform::runLater);
        await(() -> Window.getWindows().size() == 2
                && Window.getWindows().getLast().getScene().getFocusOwner() != null);
        Window dialog = get(() -> Window.getWindows().getLast());
        for (KeyCode key : List.of(KeyCode.SPACE, KeyCode.ENTER)) {
            run(() -> List.of(KeyEvent.KEY_PRESSED, KeyEvent.KEY_RELEASED)
                    .forEach(type -> key(dialog.getScene().getFocusOwner(), type, key)));
        }
        run(dialog::hide);
        assertThat(adopted.get(1, TimeUnit.MINUTES)).isFalse();
    }

    private void switchImageDuringARun() throws Exception {
        Project<BufferedImage> project = Slides.project(
                Files.createDirectory(Path.of(System.getProperty("user.home"), "project")), "a.tif", "b.tif");
        ImageData<BufferedImage> first = project.getImageList().getFirst().readImageData();
        ImageData<BufferedImage> second = project.getImageList().getLast().readImageData();
        run(() -> {
            scene.imageData().setChanged(false);
            qupath.setProject(project);
            viewer.setImageData(first);
            tumorScoring().getSelectionModel().select(0);
            choose("Segment slide");
            viewer.setImageData(second);
        });
        await(() -> shows("a.tif is segmented and saved"));
        assertThat(Inventory.of(project.getImageList().getFirst().readHierarchy()).sections()).hasSize(3);
        assertThat(second.getHierarchy().isEmpty()).isTrue();
    }

    private void workThroughTheProject() throws Exception {
        var entries = qupath.getProject().getImageList();
        new Scene(Slides.withPixelSize(viewer.getImageData(), 10)).run();
        run(() -> choose("Worklist…"));

        type(KeyCode.Q);
        assertThat(qupath.getProject().getEntry(viewer.getImageData())).isSameAs(entries.getFirst());
        type(KeyCode.Q);

        await(() -> shows("Every segmented slide is reviewed"));
        assertThat(Slides.reopen(qupath.getProject()).getImageList()).allSatisfy(entry -> {
            assertThat(ProjectMetadata.summary(entry).reviewed()).isTrue();
            assertThat(ImageState.of(entry.readImageData()).isSlideReviewed()).isTrue();
        });
    }

    /** Undo replaces every object, and the pane follows a moment later. */
    private void awaitTable() throws Exception {
        await(() -> {
            table().getSelectionModel().clearSelection();
            table().getSelectionModel().select(0);
            return viewer.getSelectedObject() == scene.section(1);
        });
    }

    private List<PathObject> selection() throws Exception {
        return get(() -> List.copyOf(scene.hierarchy().getSelectionModel().getSelectedObjects()));
    }

    private TableView<?> table() {
        return (TableView<?>) pane().lookup(".table-view");
    }

    private void click(double x, double y, int count) {
        for (int click = 1; click <= count; click++) {
            mouse(MouseEvent.MOUSE_PRESSED, inScene(x, y), click);
            mouse(MouseEvent.MOUSE_RELEASED, inScene(x, y), click);
        }
    }

    private void drag(double x, double y, double toX, double toY) {
        Point2D end = inScene(toX, toY);
        mouse(MouseEvent.MOUSE_PRESSED, inScene(x, y), 1);
        mouse(MouseEvent.MOUSE_DRAGGED, end, 1);
        mouse(MouseEvent.MOUSE_RELEASED, end, 1);
    }

    private Point2D inScene(double x, double y) {
        var point = viewer.imagePointToComponentPoint(new java.awt.geom.Point2D.Double(x, y), null, false);
        return viewer.getView().localToScene(point.getX(), point.getY());
    }

    private void mouse(EventType<MouseEvent> type, Point2D at, int count) {
        Event.fireEvent(viewer.getView(), new MouseEvent(type, at.getX(), at.getY(), 0, 0, MouseButton.PRIMARY, count,
                false, false, false, false, type != MouseEvent.MOUSE_RELEASED, false, false, true, false, false,
                new PickResult(viewer.getView(), at.getX(), at.getY())));
    }
}
