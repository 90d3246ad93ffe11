package qupath.ext.sectio.ui;

import java.text.MessageFormat;
import java.util.ResourceBundle;

/** The interface's text, from strings.properties. */
final class Strings {
    private static final ResourceBundle BUNDLE = ResourceBundle.getBundle("qupath.ext.sectio.ui.strings");

    private Strings() {
    }

    static String get(String key) {
        return BUNDLE.getString(key);
    }

    static String format(String key, Object... values) {
        return MessageFormat.format(get(key), values);
    }
}
