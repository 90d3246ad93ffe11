package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javafx.beans.value.ObservableValue;
import javafx.collections.ListChangeListener;
import javafx.scene.Node;
import javafx.scene.control.SelectionMode;
import javafx.scene.control.TableColumn;
import javafx.scene.control.TableRow;
import javafx.scene.control.TableView;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.common.GeneralTools;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** The image's sections, grouped by piece. Its selection is the viewer's, and a click zooms to a section. */
final class SectionTable {
    private record Row(PathObject section, SlideMeasures.Section measures) {
        String name() {
            String core = measures.facts().core();
            return core.isEmpty() || measures.facts().name().isEmpty() ? section.getDisplayedName()
                    : core + " " + section.getDisplayedName();
        }

        Double tumor(Function<Measures, Double> number) {
            return measures.tumor().map(number).orElse(null);
        }
    }

    private final QuPathGUI qupath;
    private final TableView<Row> table = new TableView<>();
    private final TableColumn<Row, String> pieceColumn;
    private final List<TableColumn<Row, Double>> plainColumns;
    private final List<TableColumn<Row, Double>> tumorColumns;
    private boolean following;

    SectionTable(QuPathGUI qupath, ObservableValue<ImageState> state) {
        this.qupath = qupath;
        Controls.textColumn(table, "table.section", Row::name).setMinWidth(72);
        pieceColumn = Controls.textColumn(table, "table.piece",
                row -> row.measures().facts().piece() + (row.measures().facts().best() ? " ★" : ""));
        pieceColumn.setMinWidth(46);
        pieceColumn.setPrefWidth(46);
        number("table.area", "%.2f", row -> row.measures().areaMm2());
        number("table.usable", "%.2f", row -> row.measures().usableAreaMm2());
        plainColumns = List.of(number("table.fragments", "%.0f", row -> (double) row.measures().fragments()),
                number("table.pen", "%.2f", row -> row.measures().penAreaMm2()));
        tumorColumns = List.of(number("table.score", "%.3f", row -> row.tumor(Measures::tumorScore)),
                number("table.focus", "%.3f", row -> row.tumor(Measures::largestFocusMm2)));
        table.setColumnResizePolicy(TableView.CONSTRAINED_RESIZE_POLICY_ALL_COLUMNS);
        table.setPlaceholder(Controls.note(Strings.get("table.empty")));
        table.setMinHeight(88);
        table.setPrefHeight(88);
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
        return Controls.numberColumn(table, key, format, value);
    }

    private void show(ImageState state) {
        List<SlideMeasures.Section> measures = state.measures().map(SlideMeasures::sections).orElse(List.of());
        following = true;
        table.getItems().setAll(IntStream.range(0, measures.size())
                .mapToObj(index -> new Row(state.sections().get(index), measures.get(index)))
                .sorted(Comparator.comparing((Row row) -> row.measures().facts().core(),
                        GeneralTools.smartStringComparator()).thenComparing(row -> row.measures().facts().piece()))
                .toList());
        table.sort();
        table.refresh();
        pieceColumn.setVisible(state.hasSerialCuts());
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
            rows.stream().findFirst().ifPresent(row -> table.scrollTo(Math.max(0, table.getItems().indexOf(row) - 1)));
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

    /** Its tooltip has the marks' areas, and says why a score is missing, or that it was measured on corrections. */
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
            String marks = row == null ? "" : row.measures().measures().areas().entrySet().stream()
                    .filter(area -> Table.isMark(area.getKey()) && area.getValue() > 0)
                    .map(area -> "\n" + area.getKey() + " " + Strings.format("legend.area", area.getValue()))
                    .collect(Collectors.joining());
            setTooltip((note + marks).isEmpty() ? null : Controls.tooltip((note + marks).strip()));
        }
    }
}
