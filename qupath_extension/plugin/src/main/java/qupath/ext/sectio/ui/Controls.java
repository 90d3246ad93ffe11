package qupath.ext.sectio.ui;

import java.math.BigDecimal;
import java.util.function.Function;
import javafx.beans.value.ObservableValue;
import javafx.collections.ObservableList;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.CheckBox;
import javafx.scene.control.ComboBox;
import javafx.scene.control.Control;
import javafx.scene.control.Label;
import javafx.scene.control.Spinner;
import javafx.scene.control.Tooltip;
import javafx.scene.layout.ColumnConstraints;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.HBox;
import javafx.scene.layout.Priority;
import javafx.util.StringConverter;

/** Controls whose text is the string of a key, and whose tooltip is that of the key with ".help" appended. */
final class Controls {
    static final double GAP = 8;

    private Controls() {
    }

    static Button button(String key, Runnable action) {
        var button = new Button(Strings.get(key));
        button.setOnAction(event -> action.run());
        return explained(button, key);
    }

    static CheckBox checkBox(String key) {
        return explained(new CheckBox(Strings.get(key)), key);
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
    static Label paragraph(String text) {
        var label = new Label(text);
        label.setWrapText(true);
        label.setMinHeight(Control.USE_PREF_SIZE);
        return shownIf(label, label.textProperty().isNotEmpty());
    }

    static Label note(String text) {
        Label label = paragraph(text);
        label.setStyle("-fx-font-size: 0.9em; -fx-opacity: 0.8;");
        return label;
    }

    static <T extends Node> T shownIf(T node, ObservableValue<Boolean> condition) {
        node.visibleProperty().bind(condition);
        node.managedProperty().bind(condition);
        return node;
    }

    /** Returns a row that the controls fill. */
    static HBox row(Control... controls) {
        for (Control control : controls) {
            control.setMaxWidth(Double.MAX_VALUE);
            HBox.setHgrow(control, Priority.ALWAYS);
        }
        return new HBox(GAP, controls);
    }

    static GridPane form() {
        var form = new GridPane(GAP, GAP);
        var labels = new ColumnConstraints();
        labels.setMinWidth(Control.USE_PREF_SIZE);
        var fields = new ColumnConstraints();
        fields.setHgrow(Priority.ALWAYS);
        form.getColumnConstraints().addAll(labels, fields);
        return form;
    }

    static void addField(GridPane form, String key, Control field, Node... more) {
        field.setMaxWidth(Double.MAX_VALUE);
        var label = new Label(Strings.get(key));
        label.setLabelFor(field);
        int row = form.getRowCount();
        form.addRow(row, explained(label, key), explained(field, key));
        form.addRow(row, more);
    }

    /** Returns a box of values, each shown by its label. */
    static <T> ComboBox<T> choice(ObservableList<T> values, Function<T, String> label) {
        var box = new ComboBox<>(values);
        box.setConverter(new StringConverter<>() {
            @Override
            public String toString(T value) {
                return value == null ? "" : label.apply(value);
            }

            @Override
            public T fromString(String text) {
                return box.getValue();
            }
        });
        return box;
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
