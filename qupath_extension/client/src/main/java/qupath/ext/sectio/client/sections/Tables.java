package qupath.ext.sectio.client.sections;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import qupath.ext.sectio.client.sections.Table.Level;

/** Lays out an export's tables as the command line does. Exports need no engine, so they cannot be left to it. */
public final class Tables {
    /** A focus, or the part of it that lies in one section. Its verdict is null until it is reviewed. */
    public record FocusRow(int section, int number, Measures measures, double x, double y, String verdict) {
    }

    /** A column shows a row's fact, measurement or class area of one key. */
    private record Column(String heading, String key, boolean isClass) {
    }

    private record Row(Map<String, Object> facts, Measures measures) {
        boolean hasCase() {
            return !facts.get("case").equals("");
        }

        Object cell(Column column) {
            if (column.isClass) {
                return measures.areas().get(column.key);
            }
            return facts.containsKey(column.key) ? facts.get(column.key) : measures.values().get(column.key);
        }
    }

    private static final String BEST = "best_";
    private static final Pattern FORMULA = Pattern.compile("[\t\r]|\\s*[=+@-]", Pattern.UNICODE_CHARACTER_CLASS);
    private static final Pattern NUMBER = Pattern.compile("[-+][0-9]+([.,][0-9]+)?");
    private static final Pattern NEEDS_QUOTES = Pattern.compile("[,\"\r\n]");

    private final List<Row> slides = new ArrayList<>();
    private final List<Row> sections = new ArrayList<>();
    private final List<Row> foci = new ArrayList<>();

    /**
     * Adds a slide.
     *
     * @param cases each section's case by its number, which on a TMA is its core's; "" if there is none
     */
    public void add(String name, String caseId, Map<Integer, String> cases, SlideMeasures slide, PixelSize pixel,
            List<String> models, List<FocusRow> focusRows) {
        String madeBy = String.join("; ", models);
        Row whole = row(name, caseId, slide.total(), "status", slide.status(),
                "sections", slide.sections().size(), "pieces", slide.pieces(), "microarray", slide.microarray(),
                "um_per_px", Math.sqrt(pixel.umX() * pixel.umY()), "models", madeBy,
                "flags", String.join("; ", slide.flags()));
        slide.total().classAreasMm2().keySet().forEach(each -> whole.facts.put(BEST + each, slide.sections().stream()
                .filter(section -> section.facts().best())
                .mapToDouble(section -> section.measures().areas().getOrDefault(each, 0.0)).sum()));
        slides.add(whole);
        for (SlideMeasures.Section section : slide.sections()) {
            Facts facts = section.facts();
            sections.add(row(name, cases.get(section.number()), section.measures(), "section", section.number(),
                    Table.FRAGMENTS, section.fragments(), "name", facts.name(), "piece", facts.piece(),
                    "best", facts.best(), "core", facts.core(), "corrected", facts.corrected(),
                    "reviewed", facts.reviewed(), "models", madeBy));
        }
        focusRows.stream().sorted(Comparator.comparingInt(FocusRow::number)).forEach(focus -> foci.add(
                row(name, cases.get(focus.section), focus.measures, "section", focus.section, "focus", focus.number,
                        "x", focus.x, "y", focus.y, "verdict", focus.verdict)));
    }

    public void addFailure(String name, String caseId, String reason) {
        slides.add(row(name, caseId, Measures.NONE, "status", "failed", "reason", reason));
    }

    /** Returns each table's text by its file name. There is foci.csv only with tumor scoring, cases.csv with cases. */
    public Map<String, String> files() {
        List<Column> caseId = Stream.concat(slides.stream(), sections.stream()).anyMatch(Row::hasCase)
                ? facts("case") : List.of();
        List<Column> ofBest = classes(Predicate.not(Table::isMark)).stream()
                .map(area -> new Column(BEST + area.heading, BEST + area.key, false)).toList();
        var files = new LinkedHashMap<String, String>();
        files.put("slides.csv", csv(slides, List.of(facts("slide", "status", "reason", "sections"), plain(Level.SLIDE),
                facts("pieces", "um_per_px", "models", "flags"), tumor(Level.SLIDE), ofBest, caseId)));
        files.put("sections.csv", csv(sections, List.of(facts("slide", "section"), plain(Level.SECTION),
                facts("name", "piece", "best", "core", "corrected", "reviewed", "models"), tumor(Level.SECTION),
                caseId)));
        if (withTumor()) {
            files.put("foci.csv", csv(foci, List.of(facts("slide", "section", "focus"),
                    listed(Level.FOCUS, true), listed(Level.FOCUS, false), facts("x", "y", "verdict"), caseId)));
        }
        if (slides.stream().anyMatch(Row::hasCase)) {
            List<Row> cases = sorted(slides.stream()).filter(Row::hasCase)
                    .collect(Collectors.groupingBy(slide -> (String) slide.facts.get("case")))
                    .entrySet().stream().map(group -> caseRow(group.getKey(), group.getValue())).toList();
            List<Column> scores = tumor(Level.SLIDE).stream().filter(each -> each.isClass
                    || !each.key.equals("not_scored") && !Table.measurement(each.key).needsCutOff()).toList();
            files.put("cases.csv", csv(cases, List.of(facts("case", "slides", "slides_failed"), plain(Level.SLIDE),
                    scores, ofBest, withTumor() ? facts("tumor_score_slide", "slides_not_scored") : List.of())));
        }
        return files;
    }

    /** A case has its slides' sums and the score of its strongest. What was scored on an array counts for no case. */
    private static Row caseRow(String name, List<Row> group) {
        var values = new HashMap<String, Double>();
        var areas = new LinkedHashMap<String, Double>();
        var ofBest = new HashMap<String, Double>();
        for (Row slide : group) {
            boolean isArray = Boolean.TRUE.equals(slide.facts.get("microarray"));
            Measures own = isArray ? slide.measures.withheld("") : slide.measures;
            own.values().forEach((key, value) -> values.merge(
                    key, value, Table.measurement(key).summary().equals("max") ? Math::max : Double::sum));
            own.areas().forEach((each, area) -> areas.merge(each, area, Double::sum));
            own.classAreasMm2().keySet()
                    .forEach(each -> ofBest.merge(BEST + each, (Double) slide.facts.get(BEST + each), Double::sum));
        }
        List<Row> scored = group.stream().filter(slide -> slide.measures.tumorScore() != null).toList();
        ToLongFunction<String> count = status -> group.stream()
                .filter(slide -> slide.facts.get("status").equals(status)).count();
        Row row = row(name, name, new Measures(values, areas, null).withShares(), "slides", group.size(),
                "slides_failed", count.applyAsLong("failed"),
                "slides_not_scored", group.size() - scored.size() - count.applyAsLong("no tissue"),
                "tumor_score_slide", scored.stream().max(Comparator.comparing(slide -> slide.measures.tumorScore()))
                        .map(slide -> slide.facts.get("slide")).orElse(null));
        row.facts.putAll(ofBest);
        return row;
    }

    private static Row row(String slide, String caseId, Measures measures, Object... keysAndValues) {
        var facts = new HashMap<String, Object>(Map.of("slide", slide, "case", caseId));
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
            case Boolean answer -> answer ? "yes" : "no";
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
