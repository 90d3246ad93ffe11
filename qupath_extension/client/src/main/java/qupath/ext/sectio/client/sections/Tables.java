package qupath.ext.sectio.client.sections;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Collects slides for slides.csv and sections.csv, in the command line's format. */
public final class Tables {
    private record Slide(String name, Optional<SlideMeasures> measures, String failure) {
    }

    private record Row(List<Object> cells, Optional<TumorScores> tumor) {
    }

    private static final List<String> TUMOR_COLUMNS =
            List.of("tumor_score", "tumor_stroma_ratio", "largest_tumor_focus_mm2", "not_scored");
    private static final Pattern FORMULA = Pattern.compile("[\t\r]|\\s*[=+@-]", Pattern.UNICODE_CHARACTER_CLASS);
    private static final Pattern NEEDS_QUOTES = Pattern.compile("[,\"\r\n]");

    private final List<Slide> slides = new ArrayList<>();

    public void add(String name, SlideMeasures measures) {
        slides.add(new Slide(name, Optional.of(measures), ""));
    }

    public void addFailure(String name, String reason) {
        slides.add(new Slide(name, Optional.empty(), reason));
    }

    public String slidesCsv() {
        Stream<Row> rows = sorted().map(slide -> slide.measures()
                .map(found -> new Row(List.of(slide.name(), found.status(), "", found.sections().size(),
                        found.tissueAreaMm2(), found.penAreaMm2()), found.tumor()))
                .orElseGet(() -> new Row(
                        List.of(slide.name(), "failed", slide.failure(), "", "", ""), Optional.empty())));
        return table(List.of("slide", "status", "reason", "sections", "tissue_area_mm2", "pen_area_mm2"), rows);
    }

    public String sectionsCsv() {
        Stream<Row> rows = sorted().flatMap(slide -> slide.measures().stream()
                .flatMap(found -> found.sections().stream())
                .map(section -> new Row(List.of(slide.name(), section.number(), section.areaMm2(),
                        section.fragments(), section.penAreaMm2()), section.tumor())));
        return table(List.of("slide", "section", "area_mm2", "fragments", "pen_area_mm2"), rows);
    }

    private Stream<Slide> sorted() {
        return slides.stream().sorted(Comparator.comparing(Slide::name));
    }

    private String table(List<String> columns, Stream<Row> rows) {
        List<TumorScores> scores = sorted().flatMap(slide -> slide.measures().stream())
                .flatMap(found -> Stream.concat(found.tumor().stream(),
                        found.sections().stream().flatMap(section -> section.tumor().stream())))
                .toList();
        List<String> classes = scores.stream().flatMap(each -> each.classAreasMm2().keySet().stream())
                .distinct().toList();
        var header = new ArrayList<Object>(columns);
        if (!scores.isEmpty()) {
            header.addAll(TUMOR_COLUMNS);
            classes.forEach(name -> header.add(name.toLowerCase(Locale.ROOT).replace(' ', '_') + "_area_mm2"));
        }
        Stream<List<Object>> body = rows.map(row -> scores.isEmpty() ? row.cells() : withTumor(row, classes));
        return Stream.concat(Stream.of(header), body)
                .map(cells -> cells.stream().map(Tables::cell).collect(Collectors.joining(",", "", "\r\n")))
                .collect(Collectors.joining());
    }

    private static List<Object> withTumor(Row row, List<String> classes) {
        TumorScores tumor = row.tumor().orElse(TumorScores.refused(""));
        var cells = new ArrayList<>(row.cells());
        Collections.addAll(
                cells, tumor.tumorScore(), tumor.tumorStromaRatio(), tumor.largestFocusMm2(), tumor.notScored());
        classes.forEach(name -> cells.add(tumor.classAreasMm2().get(name)));
        return cells;
    }

    private static String cell(Object value) {
        return switch (value) {
            case null -> "";
            case Double number -> new BigDecimal(number).setScale(4, RoundingMode.HALF_EVEN).toPlainString();
            case String text -> {
                // Without the apostrophe, a spreadsheet would run the text as a formula.
                String safe = FORMULA.matcher(text).lookingAt() ? "'" + text : text;
                yield NEEDS_QUOTES.matcher(safe).find() ? '"' + safe.replace("\"", "\"\"") + '"' : safe;
            }
            default -> value.toString();
        };
    }
}
