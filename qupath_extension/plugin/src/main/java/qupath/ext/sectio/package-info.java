/**
 * Sectio for scripts: start at {@link qupath.ext.sectio.Sectio#builder()}.
 * Only the {@code ui} package needs JavaFX, and nothing else needs the extension to have been installed.
 */
package qupath.ext.sectio;
