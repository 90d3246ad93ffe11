package qupath.ext.sectio.ui;

import com.google.common.collect.Lists;
import java.math.BigDecimal;
import java.util.function.Function;
import java.util.stream.Stream;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.Property;
import javafx.beans.property.ReadOnlyObjectWrapper;
import javafx.beans.property.SimpleStringProperty;
import javafx.beans.value.ObservableValue;
import javafx.collections.ObservableList;
import javafx.geometry.Pos;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.ButtonBar;
import javafx.scene.control.ButtonType;
import javafx.scene.control.CheckBox;
import javafx.scene.control.ComboBox;
import javafx.scene.control.Control;
import javafx.scene.control.Label;
import javafx.scene.control.MenuItem;
import javafx.scene.control.Spinner;
import javafx.scene.control.TableCell;
import javafx.scene.control.TableColumn;
import javafx.scene.control.TableView;
import javafx.scene.control.TextArea;
import javafx.scene.control.ToggleButton;
import javafx.scene.control.Tooltip;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.HBox;
import javafx.scene.layout.Priority;
import javafx.util.StringConverter;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.utils.FXUtils;
import qupath.fx.utils.GridPaneUtils;
import qupath.lib.common.GeneralTools;

/** Controls whose text is the string of a key, and whose tooltip is that of the key with ".help" appended. */
final class Controls {
    static final double GAP = 6;

    static Button button(String key, Runnable action) {
        var button = new Button(Strings.get(key));
        button.setOnAction(event -> action.run());
        return explained(button, key);
    }

    static ToggleButton toggle(String key, BooleanProperty choice) {
        var button = new ToggleButton(Strings.get(key));
        button.selectedProperty().bindBidirectional(choice);
        button.setFocusTraversable(false);
        return explained(button, key);
    }

    static MenuItem item(String text, Runnable action) {
        var item = new MenuItem(text);
        item.setMnemonicParsing(false);
        item.setOnAction(event -> action.run());
        return item;
    }

    static CheckBox checkBox(String key, Property<Boolean> choice) {
        var box = new CheckBox(Strings.get(key));
        box.selectedProperty().bindBidirectional(choice);
        return explained(box, key);
    }

    static <T extends Control> T explained(T control, String key) {
        control.setTooltip(tooltip(Strings.get(key + ".help")));
        return control;
    }

    static Tooltip tooltip(String text) {
        var tooltip = new Tooltip(text);
        tooltip.setWrapText(true);
        tooltip.setMaxWidth(360);
        tooltip.setShowDuration(javafx.util.Duration.INDEFINITE);
        return tooltip;
    }

    /** Returns a label that wraps, and takes no room while it is empty. */
    static Label paragraph(ObservableValue<String> text) {
        var label = new Label();
        label.textProperty().bind(text);
        label.setWrapText(true);
        label.setMinHeight(Control.USE_PREF_SIZE);
        return shownIf(label, label.textProperty().isNotEmpty());
    }

    static Label paragraph(String key) {
        return paragraph(new SimpleStringProperty(Strings.get(key)));
    }

    static Label small(Label label) {
        label.setStyle("-fx-font-size: 0.9em; -fx-opacity: 0.8;");
        return label;
    }

    static <T extends Node> T disabledIf(T node, ObservableValue<Boolean> condition) {
        node.disableProperty().bind(condition);
        return node;
    }

    static <T extends Node> T shownIf(T node, ObservableValue<Boolean> condition) {
        node.visibleProperty().bind(condition);
        node.managedProperty().bind(condition);
        return node;
    }

    /** Returns a row that the controls fill. */
    static HBox row(Control... controls) {
        GridPaneUtils.setMaxWidth(Double.MAX_VALUE, controls);
        Stream.of(controls).forEach(control -> HBox.setHgrow(control, Priority.ALWAYS));
        var row = new HBox(GAP, controls);
        row.setAlignment(Pos.CENTER_LEFT);
        return row;
    }

    static GridPane form() {
        return new GridPane(GAP, GAP);
    }

    static void addField(GridPane form, String key, Control field, Control... more) {
        var label = new Label(Strings.get(key));
        label.setLabelFor(field);
        GridPaneUtils.setToExpandGridPaneWidth(field);
        Lists.asList(label, more).forEach(each -> each.setMinWidth(Control.USE_PREF_SIZE));
        int row = form.getRowCount();
        form.addRow(row, explained(label, key), explained(field, key));
        form.addRow(row, more);
    }

    /** Adds a column that sorts "Section 2" before "Section 10". */
    static <R> TableColumn<R, String> textColumn(TableView<R> table, String key, Function<R, String> value) {
        var column = new TableColumn<R, String>(Strings.get(key));
        column.setCellValueFactory(cell -> new ReadOnlyObjectWrapper<>(value.apply(cell.getValue())));
        column.setComparator(GeneralTools.smartStringComparator());
        column.setStyle("-fx-alignment: center-left;");
        table.getColumns().add(column);
        return column;
    }

    /** Adds a column in which a missing number is a dash, and sorts below all others. */
    static <R> TableColumn<R, Double> numberColumn(
            TableView<R> table, String key, String format, Function<R, Double> value) {
        var column = new TableColumn<R, Double>(Strings.get(key));
        column.setCellValueFactory(cell -> new ReadOnlyObjectWrapper<>(value.apply(cell.getValue())));
        column.setMinWidth(52);
        column.setPrefWidth(56);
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

    /** Returns a box of values, each shown by its label. */
    static <T> ComboBox<T> choice(Property<T> choice, ObservableList<T> values, Function<T, String> label) {
        var box = new ComboBox<>(values);
        box.setCellFactory(list -> FXUtils.createCustomListCell(label));
        box.setButtonCell(FXUtils.createCustomListCell(label));
        box.valueProperty().bindBidirectional(choice);
        return box;
    }

    /** Shows a dialog, and returns whether the user pressed the button that goes ahead, which can be disabled. */
    static boolean ask(String key, Node content, ObservableValue<Boolean> incomplete) {
        var ahead = new ButtonType(Strings.get(key + ".ahead"), ButtonBar.ButtonData.OK_DONE);
        var dialog = Dialogs.builder().title(Strings.get(key + ".title")).content(content).resizable()
                .buttons(ahead, ButtonType.CANCEL).build();
        dialog.getDialogPane().lookupButton(ahead).disableProperty().bind(incomplete);
        return dialog.showAndWait().orElse(null) == ahead;
    }

    static TextArea report(String text, double height) {
        var report = new TextArea(text);
        report.setEditable(false);
        report.setWrapText(true);
        report.setMinHeight(height);
        return report;
    }

    /** Returns a spinner that takes a decimal point or comma, and keeps its value if the text is no number. */
    static Spinner<Double> number(double least, double most, double value, double step) {
        var spinner = new Spinner<Double>(least, most, value, step);
        StringConverter<Double> converter = new StringConverter<>() {
            @Override
            public String toString(Double number) {
                return BigDecimal.valueOf(number).stripTrailingZeros().toPlainString();
            }

            @Override
            public Double fromString(String text) {
                String typed = text.strip().replace(',', '.');
                double number = typed.matches("\\d+\\.?\\d*|\\.\\d+")
                        ? Math.clamp(Double.parseDouble(typed), least, most) : spinner.getValue();
                spinner.getEditor().setText(toString(number));
                return number;
            }
        };
        spinner.getValueFactory().setConverter(converter);
        spinner.getValueFactory().setWrapAround(false);
        spinner.getEditor().setText(converter.toString(value));
        spinner.setEditable(true);
        return spinner;
    }
}
