package qupath.ext.sectio.client.sections;

import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/** Gives each slide a folder name of its own that every file system takes, whatever the slide is called. */
public final class FolderNames {
    private static final Pattern SUFFIX = Pattern.compile("(?i)(?<=.)(\\.ome)?\\.[a-z][a-z0-9]{1,5}$");
    private static final Pattern FORBIDDEN = Pattern.compile("[\\p{Cntrl}<>:\"/\\\\|?*]|^\\.|[. ]$");
    private static final Pattern WINDOWS_DEVICE = Pattern.compile("(?i)(con|prn|aux|nul|com\\d|lpt\\d)(\\..*)?");
    private static final int MOST_CHARACTERS = 60;

    private final Set<String> taken = new HashSet<>(Set.of("slides.csv", "sections.csv"));

    /** Returns the name without its suffix, with a number if that is taken in any letter case. */
    public String next(String slideName) {
        int[] start = SUFFIX.matcher(slideName).replaceFirst("").codePoints().limit(MOST_CHARACTERS).toArray();
        String stem = FORBIDDEN.matcher(new String(start, 0, start.length)).replaceAll("_");
        String safe = stem.isEmpty() || WINDOWS_DEVICE.matcher(stem).matches() ? "_" + stem : stem;
        String name = safe;
        for (int copy = 2; !taken.add(name.toLowerCase(Locale.ROOT)); copy++) {
            name = safe + "-" + copy;
        }
        return name;
    }
}
