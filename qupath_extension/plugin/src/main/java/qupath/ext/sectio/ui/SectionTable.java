package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import javafx.application.Platform;
import javafx.beans.property.ReadOnlyObjectWrapper;
import javafx.beans.value.ObservableValue;
import javafx.collections.ListChangeListener;
import javafx.geometry.Pos;
import javafx.scene.Node;
import javafx.scene.control.SelectionMode;
import javafx.scene.control.TableCell;
import javafx.scene.control.TableColumn;
import javafx.scene.control.TableRow;
import javafx.scene.control.TableView;
import javafx.scene.control.Tooltip;
import org.locationtech.jts.geom.Envelope;
import qupath.ext.sectio.client.sections.SectionMeasures;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.common.GeneralTools;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.hierarchy.events.PathObjectSelectionListener;
import qupath.lib.roi.GeometryTools;
import qupath.lib.roi.interfaces.ROI;

/** The image's sections. Its selection is the viewer's, and a click zooms to a section. */
final class SectionTable {
    private record Row(PathObject section, SectionMeasures measures) {
        Double tumor(Function<TumorScores, Double> number) {
            return measures.tumor().map(number).orElse(null);
        }
    }

    private final QuPathGUI qupath;
    private final TableView<Row> table = new TableView<>();
    private final List<TableColumn<Row, Double>> tumorColumns;
    private final PathObjectSelectionListener viewerListener =
            (selected, before, all) -> Platform.runLater(this::selectAsViewer);
    private boolean following;

    SectionTable(QuPathGUI qupath, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        var name = new TableColumn<Row, String>(Strings.get("table.section"));
        name.setCellValueFactory(cell -> new ReadOnlyObjectWrapper<>(cell.getValue().section().getDisplayedName()));
        name.setComparator(GeneralTools.smartStringComparator());
        name.setMinWidth(76);
        table.getColumns().add(name);
        number("table.area", "%.2f", row -> row.measures().areaMm2());
        number("table.fragments", "%.0f", row -> (double) row.measures().fragments());
        number("table.pen", "%.2f", row -> row.measures().penAreaMm2());
        tumorColumns = List.of(number("table.score", "%.3f", row -> row.tumor(TumorScores::tumorScore)),
                number("table.focus", "%.2f", row -> row.tumor(TumorScores::largestFocusMm2)));
        table.setColumnResizePolicy(TableView.CONSTRAINED_RESIZE_POLICY_ALL_COLUMNS);
        table.setPlaceholder(Controls.note(Strings.get("table.empty")));
        table.setMinHeight(130);
        table.setPrefHeight(130);
        table.setRowFactory(view -> new SectionRow());
        table.getSelectionModel().setSelectionMode(SelectionMode.MULTIPLE);
        table.getSelectionModel().getSelectedItems().addListener((ListChangeListener<Row>) change -> selectInViewer());
        table.setOnKeyReleased(event -> {
            if (event.getCode().isNavigationKey()) {
                zoom();
            }
        });
        state.subscribe(this::show);
        qupath.imageDataProperty().subscribe(this::followSelection);
        followSelection(null, qupath.getImageData());
    }

    Node node() {
        return table;
    }

    private TableColumn<Row, Double> number(String key, String format, Function<Row, Double> value) {
        var column = new TableColumn<Row, Double>(Strings.get(key));
        column.setCellValueFactory(cell -> new ReadOnlyObjectWrapper<>(value.apply(cell.getValue())));
        column.setMinWidth(54);
        column.setCellFactory(each -> new TableCell<>() {
            @Override
            protected void updateItem(Double number, boolean empty) {
                super.updateItem(number, empty);
                setAlignment(Pos.CENTER_RIGHT);
                setText(empty ? null : number == null ? "–" : String.format(format, number));
            }
        });
        table.getColumns().add(column);
        return column;
    }

    private void show(ImageState state) {
        List<SectionMeasures> measures = state.measures().map(SlideMeasures::sections).orElse(List.of());
        following = true;
        table.getItems().setAll(IntStream.range(0, measures.size())
                .mapToObj(index -> new Row(state.sections().get(index), measures.get(index))).toList());
        table.sort();
        table.refresh();
        tumorColumns.forEach(column -> column.setVisible(state.tumor().isPresent()));
        selectAsViewer();
    }

    private void followSelection(ImageData<BufferedImage> before, ImageData<BufferedImage> now) {
        if (before != null) {
            before.getHierarchy().getSelectionModel().removePathObjectSelectionListener(viewerListener);
        }
        if (now != null) {
            now.getHierarchy().getSelectionModel().addPathObjectSelectionListener(viewerListener);
        }
    }

    private void selectAsViewer() {
        ImageData<BufferedImage> imageData = qupath.getImageData();
        List<Row> rows = table.getItems().stream().filter(row ->
                imageData != null && imageData.getHierarchy().getSelectionModel().isSelected(row.section())).toList();
        following = true;
        if (!Set.copyOf(rows).equals(new HashSet<>(table.getSelectionModel().getSelectedItems()))) {
            table.getSelectionModel().clearSelection();
            rows.forEach(table.getSelectionModel()::select);
        }
        following = false;
    }

    private void selectInViewer() {
        List<PathObject> sections = table.getSelectionModel().getSelectedItems().stream().map(Row::section).toList();
        if (!following && qupath.getImageData() != null) {
            Viewing.highlight(qupath.getViewer(), sections);
        }
    }

    private void zoom() {
        List<ROI> outlines = table.getSelectionModel().getSelectedItems().stream()
                .map(row -> row.section().getROI()).toList();
        if (!outlines.isEmpty()) {
            var box = new Envelope();
            outlines.forEach(outline -> box.expandToInclude(GeometryTools.roiToEnvelope(outline)));
            Viewing.zoom(qupath.getViewer(), box, outlines.getFirst().getImagePlane());
        }
    }

    /** Its tooltip says why a score is missing, or that it was measured on corrections. */
    private final class SectionRow extends TableRow<Row> {
        SectionRow() {
            setOnMouseClicked(event -> {
                if (!isEmpty()) {
                    zoom();
                }
            });
        }

        @Override
        protected void updateItem(Row row, boolean empty) {
            super.updateItem(row, empty);
            String note = row == null ? "" : Tags.isScoredAsCorrected(row.section()) ? Strings.get("table.corrected")
                    : row.measures().tumor().map(TumorScores::notScored).orElse("");
            setTooltip(note.isEmpty() ? null : new Tooltip(note));
        }
    }
}
