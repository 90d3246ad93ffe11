package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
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
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.common.GeneralTools;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** The image's sections. Its selection is the viewer's, and a click zooms to a section. */
final class SectionTable {
    private record Row(PathObject section, SlideMeasures.Section measures) {
        Double tumor(Function<Measures, Double> number) {
            return measures.tumor().map(number).orElse(null);
        }
    }

    private final QuPathGUI qupath;
    private final TableView<Row> table = new TableView<>();
    private final List<TableColumn<Row, Double>> plainColumns;
    private final List<TableColumn<Row, Double>> tumorColumns;
    private boolean following;

    SectionTable(QuPathGUI qupath, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        var name = new TableColumn<Row, String>(Strings.get("table.section"));
        name.setCellValueFactory(cell -> new ReadOnlyObjectWrapper<>(cell.getValue().section().getDisplayedName()));
        name.setComparator(GeneralTools.smartStringComparator());
        name.setMinWidth(76);
        table.getColumns().add(name);
        number("table.area", "%.2f", row -> row.measures().areaMm2());
        number("table.usable", "%.2f", row -> row.measures().usableAreaMm2());
        plainColumns = List.of(number("table.fragments", "%.0f", row -> (double) row.measures().fragments()),
                number("table.pen", "%.2f", row -> row.measures().penAreaMm2()));
        tumorColumns = List.of(number("table.score", "%.3f", row -> row.tumor(Measures::tumorScore)),
                number("table.focus", "%.3f", row -> row.tumor(Measures::largestFocusMm2)));
        table.setColumnResizePolicy(TableView.CONSTRAINED_RESIZE_POLICY_ALL_COLUMNS);
        table.setPlaceholder(Controls.note(Strings.get("table.empty")));
        table.setMinHeight(112);
        table.setPrefHeight(112);
        table.setRowFactory(view -> new SectionRow());
        table.getSelectionModel().setSelectionMode(SelectionMode.MULTIPLE);
        table.getSelectionModel().getSelectedItems().addListener((ListChangeListener<Row>) change -> selectInViewer());
        table.setOnKeyReleased(event -> {
            if (event.getCode().isNavigationKey()) {
                zoom();
            }
        });
        state.subscribe(this::show);
        Viewing.onSelection(qupath, this::selectAsViewer);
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
        List<SlideMeasures.Section> measures = state.measures().map(SlideMeasures::sections).orElse(List.of());
        following = true;
        table.getItems().setAll(IntStream.range(0, measures.size())
                .mapToObj(index -> new Row(state.sections().get(index), measures.get(index))).toList());
        table.sort();
        table.refresh();
        plainColumns.forEach(column -> column.setVisible(state.tumor().isEmpty()));
        tumorColumns.forEach(column -> column.setVisible(state.tumor().isPresent()));
        selectAsViewer();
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
            Viewing.select(qupath.getViewer(), sections);
        }
    }

    private void zoom() {
        Viewing.zoom(qupath.getViewer(),
                table.getSelectionModel().getSelectedItems().stream().map(Row::section).toList());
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
            String reason = row == null ? "" : row.measures().tumor().map(Measures::notScored).orElse("");
            String note = reason.isEmpty() && row != null && Tags.isScoredAsCorrected(row.section())
                    ? Strings.get("table.corrected") : reason;
            setTooltip(note.isEmpty() ? null : Controls.tooltip(note));
        }
    }
}
