package qupath.ext.sectio.client.sections;

import java.nio.charset.StandardCharsets;
import java.text.Normalizer;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Names each slide's folder in an export, as the command line does. */
public final class FolderNames {
    private static final Pattern SUFFIX = Pattern.compile("(?s)(.+)\\.([^.]+)");
    /** QuPath's names are free text, where the command line's are those of files. */
    private static final Pattern FORBIDDEN = Pattern.compile("[\\p{Cntrl}<>:\"/\\\\|?*]");
    private static final Pattern WINDOWS_DEVICE = Pattern.compile("(?i)(con|prn|aux|nul|com\\d|lpt\\d)(\\..*)?");
    private static final int MOST_NAME_BYTES = 240;

    private final Set<String> taken = new HashSet<>(Set.of("slides.csv", "sections.csv", "foci.csv", "cases.csv"));

    /** Returns a folder name that is new in any letter case: the stem, then with the suffix, then with a number. */
    public String next(String slideName) {
        String safe = FORBIDDEN.matcher(slideName).replaceAll("_");
        while (safe.getBytes(StandardCharsets.UTF_8).length > MOST_NAME_BYTES) {
            safe = safe.substring(0, safe.offsetByCodePoints(safe.length(), -1));
        }
        Matcher parts = SUFFIX.matcher(safe);
        String bare = trimmed(parts.matches() ? parts.group(1) : safe);
        String stem = bare.isEmpty() ? "slide" : WINDOWS_DEVICE.matcher(bare).matches() ? "_" + bare : bare;
        String suffix = parts.matches() ? trimmed(parts.group(2)).toLowerCase(Locale.ROOT) : "";
        String typed = (stem + "_" + suffix).replaceAll("_+$", "");
        return Stream.concat(Stream.of(stem, typed), IntStream.iterate(2, n -> n + 1).mapToObj(n -> typed + "_" + n))
                .filter(name -> taken.add(Normalizer.normalize(name, Normalizer.Form.NFC).toLowerCase(Locale.ROOT)))
                .findFirst().orElseThrow();
    }

    /** Windows drops a folder's last dot or space, and a first dot would hide it. */
    private static String trimmed(String name) {
        return name.replaceAll("^[. ]+|[. ]+$", "");
    }
}
