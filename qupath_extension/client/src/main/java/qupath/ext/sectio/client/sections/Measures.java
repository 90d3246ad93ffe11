package qupath.ext.sectio.client.sections;

import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.DoubleStream;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.ext.sectio.client.sections.Table.Measurement;

/**
 * The numbers of a slide, a section or a focus. One that would mean nothing is absent, and its accessor returns null.
 *
 * @param values by their keys in the {@link Table}
 * @param areas in mm² by class: the marks but for pen, and the tissue classes
 * @param notScored why there is no tumor score, or ""; null unless tumor scoring was chosen
 */
public record Measures(Map<String, Double> values, Map<String, Double> areas, String notScored) {
    public static final Measures NONE = new Measures(Map.of(), Map.of(), null);

    /** A share of less than this would be noise. */
    private static final double SMALLEST_WHOLE_MM2 = 0.01;
    private static final double CONVINCING_WITHOUT_CUT_OFF = 0.5;

    /** Copies the maps, and keeps the order of the classes. */
    public Measures {
        values = Map.copyOf(values);
        areas = Collections.unmodifiableMap(new LinkedHashMap<>(areas));
    }

    /** Returns these same numbers, if tumor scoring was chosen. */
    public Optional<Measures> tumor() {
        return Optional.of(this).filter(found -> notScored != null);
    }

    /** Returns the evidence of carcinoma, from 0 to 1: the score of the strongest focus. */
    public Double tumorScore() {
        return values.get(Table.TUMOR_SCORE);
    }

    /** Returns Tumor over all epithelium. */
    public Double tumorFraction() {
        return values.get(Table.TUMOR_FRACTION);
    }

    public Double tumorStromaRatio() {
        return values.get("tumor_stroma_ratio");
    }

    public Double largestFocusMm2() {
        return values.get(Table.LARGEST_FOCUS);
    }

    /** Returns the score from which the model calls for a look. */
    public Double cutOff() {
        return values.get(Table.CUT_OFF);
    }

    /** Returns whether the tumor score reaches the cut-off. QuPath's imports round both to floats. */
    public boolean isSuspicious() {
        return tumorScore() != null && cutOff() != null && tumorScore().floatValue() >= cutOff().floatValue();
    }

    /** Returns the areas of the tissue classes, without the marks. */
    public Map<String, Double> classAreasMm2() {
        var classes = new LinkedHashMap<>(areas);
        classes.keySet().removeIf(Table::isMark);
        return classes;
    }

    /** Returns the numbers by the labels that users see, in the table's order. */
    public Map<String, Double> labelled(Level level) {
        var labelled = new LinkedHashMap<String, Double>();
        Table.measurements(level).forEach(each -> labelled.put(each.label(), values.get(each.key())));
        areas.forEach((name, area) -> labelled.put(Table.areaLabel(name), area));
        labelled.values().removeIf(Objects::isNull);
        return labelled;
    }

    /** Returns the areas and counts, with a reason in place of all that tumor scoring gave. */
    public Measures withheld(String reason) {
        var kept = new HashMap<>(values);
        Table.measurements(Level.SECTION).stream().filter(Measurement::tumor).map(Measurement::key)
                .forEach(kept::remove);
        var marks = new LinkedHashMap<>(areas);
        marks.keySet().removeIf(name -> !Table.isMark(name));
        return new Measures(kept, marks, reason);
    }

    /** Works out the table's shares, such as the tumor fraction, from the class areas. */
    public Measures withShares() {
        var all = new HashMap<>(values);
        for (Measurement share : Table.measurements(Level.SECTION)) {
            if (share.summary().equals("share")) {
                all.compute(share.key(), (key, before) -> share(share));
            }
        }
        return new Measures(all, areas, notScored);
    }

    /** Sums sections up as the table says. It leaves the tumor score's reason to the caller. */
    static Map<String, Double> summedUp(List<Measures> all, List<Measures> best) {
        var total = new HashMap<String, Double>();
        for (Measurement each : Table.measurements(Level.SLIDE)) {
            List<Measures> sections = each.bestOnly() ? best : all;
            String from = Objects.requireNonNullElse(each.from(), each.key());
            double[] parts = sections.stream().map(section -> section.values.get(from)).filter(Objects::nonNull)
                    .mapToDouble(Double::doubleValue).toArray();
            boolean isWhole = parts.length == sections.size() && Table.measurement(from).isOf(Level.SECTION);
            if (each.summary().equals("max")) {
                DoubleStream.of(parts).max().ifPresent(most -> total.put(each.key(), most));
            } else if (each.summary().equals("sum") && isWhole) {
                total.put(each.key(), DoubleStream.of(parts).sum());
            }
        }
        return total;
    }

    /** Scores of 0.2.0 have neither a tumor score nor a cut-off, and had the ratio wherever they had Tumor. */
    private boolean isConvincing() {
        return cutOff() != null ? isSuspicious() : tumorScore() != null ? tumorScore() >= CONVINCING_WITHOUT_CUT_OFF
                : areas.getOrDefault(Table.TUMOR, 0.0) >= SMALLEST_WHOLE_MM2;
    }

    private Double share(Measurement share) {
        double whole = share.whole().stream().mapToDouble(name -> areas.getOrDefault(name, 0.0)).sum();
        boolean isComparable = areas.containsKey(share.part())
                && share.whole().stream().filter(areas::containsKey).count() > 1;
        return isComparable && whole >= SMALLEST_WHOLE_MM2 && (!share.needsCutOff() || isConvincing())
                ? areas.get(share.part()) / whole : null;
    }
}
