package qupath.ext.sectio.ui;

import java.text.MessageFormat;
import java.util.Optional;
import java.util.ResourceBundle;

/** The interface's text, from strings.properties. */
final class Strings {
    private static final ResourceBundle BUNDLE = ResourceBundle.getBundle("qupath.ext.sectio.ui.strings");

    /** With values, the text is a {@link MessageFormat}. */
    static String get(String key, Object... values) {
        return values.length == 0 ? BUNDLE.getString(key) : MessageFormat.format(BUNDLE.getString(key), values);
    }

    static Optional<String> find(String key) {
        return Optional.of(key).filter(BUNDLE::containsKey).map(BUNDLE::getString);
    }
}
