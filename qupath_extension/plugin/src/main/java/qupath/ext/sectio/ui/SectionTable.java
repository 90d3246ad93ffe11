package qupath.ext.sectio.ui;

import com.google.common.collect.Streams;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import javafx.collections.ListChangeListener;
import javafx.scene.control.SelectionMode;
import javafx.scene.control.TableRow;
import javafx.scene.control.TableView;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Tags;
import qupath.lib.common.GeneralTools;
import qupath.lib.objects.PathObject;

/** The image's sections, grouped by piece. Its selection is the viewer's, and a click zooms to a section. */
final class SectionTable extends TableView<SectionTable.Row> {
    record Row(PathObject section, Facts facts, Measures measures) {
        String name() {
            return (facts.name().isEmpty() ? section.getDisplayedName() : facts.core() + " " + facts.name()).strip();
        }

        /** Has the marks' areas, and says why a score is missing, or that it was measured on corrections. */
        String note() {
            String reason = Objects.requireNonNullElse(measures.notScored(), "");
            return measures.areas().entrySet().stream()
                    .filter(area -> Table.isMark(area.getKey()) && area.getValue() > 0)
                    .map(area -> "\n" + area.getKey() + " " + Strings.get("legend.area", area.getValue()))
                    .reduce(reason.isEmpty() && Tags.isScoredAsCorrected(section) ? Strings.get("table.corrected")
                            : reason, String::concat).strip();
        }
    }

    private final LiveImage live;
    private boolean following;

    SectionTable(LiveImage live) {
        this.live = live;
        Controls.textColumn(this, "table.section", Row::name).setMinWidth(72);
        var piece = Controls.textColumn(this, "table.piece", row -> row.facts.piece() + (row.facts.best() ? " ★" : ""));
        piece.setMinWidth(46);
        piece.setPrefWidth(46);
        piece.visibleProperty().bind(live.state.map(ImageState::hasSerialCuts));
        addColumn("table.area", "%.2f", Table.AREA, found -> true);
        addColumn("table.usable", "%.2f", Table.USABLE_AREA, found -> true);
        addColumn("table.fragments", "%.0f", Table.FRAGMENTS, found -> found.tumor().isEmpty());
        addColumn("table.pen", "%.2f", Table.PEN_AREA, found -> found.tumor().isEmpty());
        addColumn("table.score", "%.3f", Table.TUMOR_SCORE, found -> found.tumor().isPresent());
        addColumn("table.focus", "%.3f", Table.LARGEST_FOCUS, found -> found.tumor().isPresent());
        setColumnResizePolicy(CONSTRAINED_RESIZE_POLICY_ALL_COLUMNS);
        setPlaceholder(Controls.small(Controls.paragraph("table.empty")));
        setMinHeight(88);
        setPrefHeight(88);
        setRowFactory(view -> {
            var row = new TableRow<Row>();
            row.tooltipProperty().bind(
                    row.itemProperty().map(Row::note).map(note -> note.isEmpty() ? null : Controls.tooltip(note)));
            row.setOnMouseClicked(event -> Optional.ofNullable(row.getItem()).ifPresent(clicked -> live.zoom()));
            return row;
        });
        setOnKeyReleased(event -> {
            if (event.getCode().isNavigationKey()) {
                live.zoom();
            }
        });
        getSelectionModel().setSelectionMode(SelectionMode.MULTIPLE);
        getSelectionModel().getSelectedItems().addListener((ListChangeListener<Row>) change -> {
            if (!following) {
                live.select(change.getList().stream().map(Row::section).toList());
            }
        });
        live.state.subscribe(this::show);
        live.selection.subscribe(selected -> selectAsViewer());
    }

    private void addColumn(String key, String format, String measurement, Predicate<ImageState> isShown) {
        Controls.numberColumn(this, key, format, row -> row.measures.values().get(measurement))
                .visibleProperty().bind(live.state.map(isShown::test));
    }

    private void show(ImageState state) {
        following = true;
        getItems().setAll(Streams.zip(state.sections().stream(),
                        state.measures().stream().flatMap(slide -> slide.sections().stream()),
                        (section, measured) -> new Row(section, measured.facts(), measured.measures()))
                .sorted(Comparator.comparing((Row row) -> row.facts.core(), GeneralTools.smartStringComparator())
                        .thenComparing(row -> row.facts.piece())).toList());
        sort();
        refresh();
        selectAsViewer();
    }

    private void selectAsViewer() {
        List<PathObject> selected = live.selected();
        List<Row> rows = getItems().stream().filter(row -> selected.contains(row.section)).toList();
        following = true;
        if (!Set.copyOf(rows).equals(new HashSet<>(getSelectionModel().getSelectedItems()))) {
            getSelectionModel().clearSelection();
            rows.forEach(getSelectionModel()::select);
            rows.stream().findFirst().ifPresent(row -> scrollTo(Math.max(0, getItems().indexOf(row) - 1)));
        }
        following = false;
    }
}
