package qupath.ext.sectio.client.sections;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import qupath.ext.sectio.client.sections.Table.Level;

/** Lays out an export as the command line does: its tables, and the name of each slide's folder. */
public final class Tables {
    /** A focus, or the part of it that lies in one section. Its verdict is null until it is reviewed. */
    public record FocusRow(int section, int number, Measures measures, double x, double y, String verdict) {
    }

    /** A column shows a row's fact, measurement or class area of one key. */
    private record Column(String heading, String key, boolean isClass) {
    }

    private record Row(Map<String, Object> facts, Measures measures) {
        Object cell(Column column) {
            if (column.isClass) {
                return measures.areas().get(column.key);
            }
            return facts.containsKey(column.key) ? facts.get(column.key) : measures.values().get(column.key);
        }
    }

    private static final Pattern FORMULA = Pattern.compile("[\t\r]|\\s*[=+@-]", Pattern.UNICODE_CHARACTER_CLASS);
    private static final Pattern NUMBER = Pattern.compile("[-+][0-9]+([.,][0-9]+)?");
    private static final Pattern NEEDS_QUOTES = Pattern.compile("[,\"\r\n]");
    private static final Pattern SUFFIX = Pattern.compile("(?s)(.+)\\.([^.]+)");
    /** QuPath's names are free text, where the command line's are those of files. */
    private static final Pattern FORBIDDEN = Pattern.compile("[\\p{Cntrl}<>:\"/\\\\|?*]");
    private static final Pattern WINDOWS_DEVICE = Pattern.compile("(?i)(con|prn|aux|nul|com\\d|lpt\\d)(\\..*)?");
    private static final int MOST_NAME_BYTES = 240;

    private final List<Row> slides = new ArrayList<>();
    private final List<Row> sections = new ArrayList<>();
    private final List<Row> foci = new ArrayList<>();
    private final Set<String> taken = new HashSet<>(Set.of("slides.csv", "sections.csv", "foci.csv"));

    public void add(String name, SlideMeasures slide, PixelSize pixel, List<String> models, List<FocusRow> focusRows) {
        slides.add(row(name, slide.total(), "status", slide.status(), "sections", slide.sections().size(),
                "um_per_px", Math.sqrt(pixel.umX() * pixel.umY()), "models", String.join("; ", models),
                "flags", String.join("; ", slide.flags())));
        slide.sections().forEach(section -> sections.add(
                row(name, section.measures(), "section", section.number(), Table.FRAGMENTS, section.fragments())));
        focusRows.stream().sorted(Comparator.comparingInt(FocusRow::number)).forEach(focus -> foci.add(
                row(name, focus.measures, "section", focus.section, "focus", focus.number,
                        "x", focus.x, "y", focus.y, "verdict", focus.verdict)));
    }

    public void addFailure(String name, String reason) {
        slides.add(row(name, Measures.NONE, "status", "failed", "reason", reason));
    }

    /** Returns each table's text by its file name. There is foci.csv only with tumor scoring. */
    public Map<String, String> files() {
        var files = new LinkedHashMap<String, String>();
        files.put("slides.csv", csv(slides, List.of(facts("slide", "status", "reason", "sections"),
                plain(Level.SLIDE), facts("um_per_px", "models", "flags"), tumor(Level.SLIDE))));
        files.put("sections.csv",
                csv(sections, List.of(facts("slide", "section"), plain(Level.SECTION), tumor(Level.SECTION))));
        if (withTumor()) {
            files.put("foci.csv", csv(foci, List.of(facts("slide", "section", "focus"),
                    listed(Level.FOCUS, true), listed(Level.FOCUS, false), facts("x", "y", "verdict"))));
        }
        return files;
    }

    /** Returns a folder name that is new in any letter case: the stem, then with the suffix, then with a number. */
    public String nextFolder(String slideName) {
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

    private static Row row(String slide, Measures measures, Object... keysAndValues) {
        var facts = new HashMap<String, Object>(Map.of("slide", slide));
        facts.put("not_scored", measures.notScored());
        for (int index = 0; index < keysAndValues.length; index += 2) {
            facts.put((String) keysAndValues[index], keysAndValues[index + 1]);
        }
        return new Row(facts, measures);
    }

    private boolean withTumor() {
        return slides.stream().anyMatch(slide -> slide.measures.tumor().isPresent());
    }

    private List<Column> plain(Level level) {
        return Stream.of(listed(level, false), classes(Table::isMark)).flatMap(List::stream).toList();
    }

    private List<Column> tumor(Level level) {
        return !withTumor() ? List.of()
                : Stream.of(listed(level, true), facts("not_scored"), classes(Predicate.not(Table::isMark)))
                        .flatMap(List::stream).toList();
    }

    private static List<Column> facts(String... headings) {
        return Stream.of(headings).map(heading -> new Column(heading, heading, false)).toList();
    }

    private static List<Column> listed(Level level, boolean tumor) {
        return Table.measurements(level).stream().filter(each -> each.tumor() == tumor)
                .map(each -> new Column(each.column(), each.key(), false)).toList();
    }

    private List<Column> classes(Predicate<String> wanted) {
        return sorted(Stream.concat(slides.stream(), sections.stream()))
                .flatMap(row -> row.measures.areas().keySet().stream()).distinct().filter(wanted)
                .map(name -> new Column(Table.areaColumn(name), name, true)).toList();
    }

    private static Stream<Row> sorted(Stream<Row> rows) {
        return rows.sorted(Comparator.comparing(row -> (String) row.facts.get("slide")));
    }

    private static String csv(List<Row> rows, List<List<Column>> groups) {
        List<Column> columns = groups.stream().flatMap(List::stream).toList();
        var header = new ArrayList<Object>();
        // A model's class, such as "Usable", may spell a column that is taken.
        columns.forEach(column -> header.add(Stream.iterate(column.heading, heading -> "class_" + heading)
                .filter(heading -> !header.contains(heading)).findFirst().orElseThrow()));
        Stream<List<Object>> body = sorted(rows.stream()).map(row -> columns.stream().map(row::cell).toList());
        return Stream.concat(Stream.of(header), body)
                .map(cells -> cells.stream().map(Tables::text).collect(Collectors.joining(",", "", "\r\n")))
                .collect(Collectors.joining());
    }

    private static String text(Object cell) {
        return switch (cell) {
            case null -> "";
            case Double number -> new BigDecimal(number).setScale(4, RoundingMode.HALF_EVEN).toPlainString();
            case String text -> {
                // Without the apostrophe, a spreadsheet would run the text as a formula.
                String safe = FORMULA.matcher(text).lookingAt() && !NUMBER.matcher(text).matches() ? "'" + text : text;
                yield NEEDS_QUOTES.matcher(safe).find() ? '"' + safe.replace("\"", "\"\"") + '"' : safe;
            }
            default -> cell.toString();
        };
    }
}
