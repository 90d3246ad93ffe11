package qupath.ext.sectio.ui;

import qupath.lib.common.Version;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.extensions.QuPathExtension;

/** Adds Sectio's menu. QuPath also constructs this for headless scripts, so it holds no state. */
public final class SectioExtension implements QuPathExtension {
    @Override
    public void installExtension(QuPathGUI qupath) {
        Menus.install(qupath);
    }

    @Override
    public String getName() {
        return Strings.get("title");
    }

    @Override
    public String getDescription() {
        return Strings.get("description");
    }

    @Override
    public Version getQuPathVersion() {
        return Version.parse("0.6.0");
    }
}
