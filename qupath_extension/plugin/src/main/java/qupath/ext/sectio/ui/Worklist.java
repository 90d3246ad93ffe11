package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javafx.application.Platform;
import javafx.beans.value.ObservableValue;
import javafx.concurrent.Task;
import javafx.embed.swing.SwingFXUtils;
import javafx.geometry.Insets;
import javafx.geometry.Pos;
import javafx.scene.Scene;
import javafx.scene.control.Label;
import javafx.scene.control.TableColumn;
import javafx.scene.control.TableRow;
import javafx.scene.control.TableView;
import javafx.scene.image.Image;
import javafx.scene.image.ImageView;
import javafx.scene.input.KeyCode;
import javafx.scene.layout.HBox;
import javafx.scene.layout.Priority;
import javafx.scene.layout.VBox;
import javafx.stage.Stage;
import qupath.ext.sectio.Review;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.images.ProjectMetadata.Summary;
import qupath.lib.awt.common.BufferedImageTools;
import qupath.lib.common.ThreadTools;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.commands.ProjectCommands;
import qupath.lib.images.servers.ImageServer;
import qupath.lib.projects.ProjectImageEntry;

/** The project's slides in a window of their own, the highest score first. It reads only the project's metadata. */
final class Worklist {
    private static final int THUMBNAIL_WIDTH = 72;
    private static final int THUMBNAIL_HEIGHT = 44;

    private final QuPathGUI qupath;
    private final LiveImage live;
    private final Jobs jobs;
    private final TableView<Summary> table = new TableView<>();
    private final Label progress = new Label();
    private final Map<ProjectImageEntry<BufferedImage>, ObservableValue<Image>> thumbnails = new HashMap<>();
    private final ExecutorService reader =
            Executors.newSingleThreadExecutor(ThreadTools.createThreadFactory("sectio-thumbnails", true));
    private final Stage window = new Stage();

    Worklist(LiveImage live, Jobs jobs) {
        qupath = live.qupath;
        this.live = live;
        this.jobs = jobs;
        var picture = new TableColumn<Summary, ImageView>();
        picture.setCellValueFactory(cell -> thumbnail(cell.getValue().entry()).map(ImageView::new));
        picture.setSortable(false);
        picture.setMinWidth(THUMBNAIL_WIDTH + 8);
        picture.setMaxWidth(THUMBNAIL_WIDTH + 8);
        table.getColumns().add(picture);
        Controls.textColumn(table, "worklist.image", row -> row.entry().getImageName()).setPrefWidth(150);
        Controls.textColumn(table, "worklist.case", Summary::caseId).setPrefWidth(60);
        Controls.numberColumn(table, "worklist.sections", "%.0f", Summary::sections).setMinWidth(70);
        Controls.numberColumn(table, "table.usable", "%.2f", Summary::usableMm2).setPrefWidth(60);
        var score = Controls.numberColumn(table, "table.score", "%.3f", Summary::score);
        Controls.textColumn(table, "worklist.flags", Summary::flags).setPrefWidth(200);
        Controls.textColumn(table, "worklist.verdicts", Summary::verdicts).setMinWidth(70);
        Controls.textColumn(table, "worklist.reviewed", row -> row.reviewed() ? "✓" : "").setMinWidth(80);
        score.setMinWidth(76);
        score.setSortType(TableColumn.SortType.DESCENDING);
        table.getSortOrder().add(score);
        table.setColumnResizePolicy(TableView.CONSTRAINED_RESIZE_POLICY_ALL_COLUMNS);
        table.setFixedCellSize(THUMBNAIL_HEIGHT + 6);
        table.setPlaceholder(Controls.small(Controls.paragraph("error.noProject")));
        table.setRowFactory(view -> {
            var row = new TableRow<Summary>();
            row.setOnMouseClicked(click -> {
                if (click.getClickCount() == 2 && !row.isEmpty()) {
                    open(row.getItem());
                }
            });
            return row;
        });
        table.setOnKeyPressed(event -> {
            if (event.getCode() == KeyCode.ENTER && !table.getSelectionModel().isEmpty()) {
                open(table.getSelectionModel().getSelectedItem());
            }
        });
        var bar = new HBox(Controls.GAP, Controls.button("worklist.next", this::openNext), progress);
        bar.setAlignment(Pos.CENTER_LEFT);
        var content = new VBox(Controls.GAP, table, bar);
        content.setPadding(new Insets(Controls.GAP));
        VBox.setVgrow(table, Priority.ALWAYS);
        window.initOwner(qupath.getStage());
        window.setTitle(Strings.get("worklist.title"));
        window.setScene(new Scene(content, 860, 440));
        window.focusedProperty().subscribe(this::refresh);
        qupath.projectProperty().subscribe(thumbnails::clear);
        // Later, as the project's metadata follows the same changes.
        List.of(live.state, jobs.progress, jobs.running, qupath.projectProperty())
                .forEach(each -> each.subscribe((before, now) -> {
                    if (window.isShowing()) {
                        Platform.runLater(this::refresh);
                    }
                }));
    }

    void show() {
        refresh();
        window.show();
        window.toFront();
    }

    /** Marks the open slide as reviewed, saves it, and opens the next. */
    void finishSlide() {
        Review.markSlide(qupath.getImageData(), true);
        if (live.entry() == null || qupath.isReadOnly()) {
            jobs.say(Strings.get("worklist.notSaved"));
            return;
        }
        new ProjectImage(qupath.getProject(), live.entry()).save(qupath.getImageData());
        qupath.refreshProject();
        openNext();
    }

    /** Opens the highest in the list that is segmented and not reviewed, or else passes on from one that is skipped. */
    private void openNext() {
        refresh();
        List<Summary> rows = table.getItems();
        // A verdict can move a slide far down, so where a reviewed one stands says nothing of what is left.
        ProjectImageEntry<BufferedImage> open = live.entry();
        int place = IntStream.range(0, rows.size())
                .filter(index -> rows.get(index).entry() == open && !rows.get(index).reviewed()).findFirst().orElse(-1);
        IntStream.rangeClosed(1, rows.size()).mapToObj(step -> rows.get((place + step) % rows.size()))
                .filter(row -> !row.reviewed() && row.sections() != null).findFirst()
                .ifPresentOrElse(this::open, () -> jobs.say(Strings.get("worklist.done")));
    }

    private void open(Summary row) {
        qupath.openImageEntry(row.entry());
        qupath.getStage().requestFocus();
        live.focusViewer();
    }

    private void refresh() {
        List<Summary> rows = Stream.ofNullable(qupath.getProject()).flatMap(project -> project.getImageList().stream())
                .map(ProjectMetadata::summary).toList();
        if (!Set.copyOf(rows).equals(Set.copyOf(table.getItems()))) {
            table.getItems().setAll(rows);
            table.sort();
        }
        ProjectImageEntry<BufferedImage> open = live.entry();
        if (!window.isFocused()) {
            rows.stream().filter(row -> row.entry() == open).forEach(table.getSelectionModel()::select);
        }
        progress.setText(Strings.get("worklist.progress", rows.stream().filter(Summary::reviewed).count(),
                rows.size(), rows.stream().filter(row -> row.sections() == null).count()));
    }

    private ObservableValue<Image> thumbnail(ProjectImageEntry<BufferedImage> entry) {
        return thumbnails.computeIfAbsent(entry, key -> {
            var task = new Task<Image>() {
                @Override
                protected Image call() throws Exception {
                    BufferedImage picture = entry.getThumbnail();
                    return shrunk(picture != null ? picture : fromSlide(entry));
                }
            };
            reader.execute(task);
            return task.valueProperty();
        });
    }

    private static BufferedImage fromSlide(ProjectImageEntry<BufferedImage> entry) throws Exception {
        ImageServer<BufferedImage> server = entry.getServerBuilder().build();
        try {
            return ProjectCommands.getThumbnailRGB(server);
        } finally {
            server.close();
        }
    }

    private static Image shrunk(BufferedImage picture) {
        double zoom = Math.min(
                (double) THUMBNAIL_WIDTH / picture.getWidth(), (double) THUMBNAIL_HEIGHT / picture.getHeight());
        return SwingFXUtils.toFXImage(BufferedImageTools.resize(picture, (int) Math.ceil(zoom * picture.getWidth()),
                (int) Math.ceil(zoom * picture.getHeight()), true), null);
    }
}
