package qupath.ext.sectio.client.sections;

import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/**
 * One slide's numbers.
 *
 * @param sections by rising number
 * @param flags why the slide needs a look, the most urgent first, by their keys in the {@link Table}
 * @param microarray whether it is a tissue microarray, which has no tumor score of its own
 */
public record SlideMeasures(List<Section> sections, Measures total, List<String> flags, boolean microarray) {
    private static final String ADENOMA = "Adenoma";
    private static final String MANY_PATIENTS =
            "A tissue microarray holds many patients, so only its cores have scores.";
    private static final String BLURRED = "Most of the tissue is out of focus. Scan the slide again.";

    /** One section's numbers. */
    public record Section(int number, Facts facts, Measures measures) {
        public double areaMm2() {
            return measures.values().get(Table.AREA);
        }

        /** Returns the area less all marks. */
        public double usableAreaMm2() {
            return measures.values().get(Table.USABLE_AREA);
        }

        public int fragments() {
            return measures.values().get(Table.FRAGMENTS).intValue();
        }

        /** Returns its tissue that lies under pen. */
        public double penAreaMm2() {
            return measures.values().get(Table.PEN_AREA);
        }

        /** Returns its numbers, if tumor scoring was chosen. */
        public Optional<Measures> tumor() {
            return measures.tumor();
        }
    }

    /**
     * Sums a slide up from its sections, by the rules of Python's {@code analyse} and {@code Result}.
     *
     * @param own what only the whole slide has: the areas of all pen and of each other mark, on glass too. If it has a
     *        reason for having no score, that stands.
     * @param reported the flags that the server raised; those that follow from the numbers are worked out anew
     * @param keepsPen whether the sections' areas hold their tissue under pen
     */
    public static SlideMeasures of(
            List<Section> sections, Measures own, Collection<String> reported, boolean microarray, boolean keepsPen) {
        List<Measures> parts = sections.stream().map(Section::measures).toList();
        var values = new HashMap<>(Measures.summedUp(
                parts, sections.stream().filter(each -> each.facts.best()).map(Section::measures).toList()));
        values.putAll(own.values());
        var areas = new LinkedHashMap<>(own.areas());
        parts.forEach(part -> part.classAreasMm2().forEach((name, area) -> areas.merge(name, area, Double::sum)));
        Measures sum = new Measures(values, areas, "").withShares();
        Measures total = own.notScored() != null ? sum.withheld(own.notScored()) : judged(sum, sections);
        if (microarray && total.tumorScore() != null) {
            var unpooled = new HashMap<>(total.withheld("").values());
            unpooled.compute(Table.CUT_OFF, (key, none) -> sum.cutOff());
            total = new Measures(unpooled, total.areas(), MANY_PATIENTS);
        }
        List<String> flags = flags(sections, microarray ? Measures.NONE : total, reported, keepsPen);
        return new SlideMeasures(sections, total, flags, microarray);
    }

    /** Returns how many pieces of tissue the sections are cuts through. */
    public int pieces() {
        return (int) sections.stream().filter(each -> each.facts.best()).count();
    }

    public double tissueAreaMm2() {
        return sections.stream().mapToDouble(Section::areaMm2).sum();
    }

    public double usableAreaMm2() {
        return sections.stream().mapToDouble(Section::usableAreaMm2).sum();
    }

    /** Returns the area of all pen, on glass or over tissue. */
    public double penAreaMm2() {
        return total.values().get(Table.PEN_AREA);
    }

    /** Returns the whole slide's numbers, if tumor scoring was chosen. */
    public Optional<Measures> tumor() {
        return total.tumor();
    }

    /** Returns "ok" or "no tissue". */
    public String status() {
        return sections.isEmpty() ? "no tissue" : "ok";
    }

    /** A carcinoma in the sharp part stands, but a sharp and benign part does not clear a slide that is mostly not. */
    private static Measures judged(Measures sum, List<Section> sections) {
        Optional<String> reason = sections.stream().flatMap(section -> section.tumor().stream())
                .map(Measures::notScored).filter(text -> !text.isEmpty()).findFirst();
        if (sum.tumorScore() == null) {
            return new Measures(sum.values(), sum.areas(), reason.orElse(null));
        }
        double scoredMm2 = sections.stream().filter(section -> section.measures.tumorScore() != null)
                .mapToDouble(Section::usableAreaMm2).sum();
        double tissueMm2 = sections.stream()
                .mapToDouble(each -> each.usableAreaMm2() + each.measures.areas().getOrDefault(Table.BLUR, 0.0))
                .sum();
        return sum.isSuspicious() || scoredMm2 >= tissueMm2 / 2 ? sum
                : new Measures(sum.withheld("").values(), sum.areas(), reason.orElse(BLURRED));
    }

    private static List<String> flags(
            List<Section> sections, Measures total, Collection<String> reported, boolean keepsPen) {
        List<Measures> scores = Stream.concat(Stream.of(total), sections.stream().map(Section::measures))
                .flatMap(each -> each.tumor().stream()).toList();
        ToDoubleFunction<ToDoubleFunction<Section>> sum = area -> sections.stream().mapToDouble(area).sum();
        double penMm2 = sum.applyAsDouble(Section::penAreaMm2);
        Map<String, Boolean> ofNumbers = Map.of(
                "no_tissue", sections.isEmpty(),
                "suspicious", scores.stream().anyMatch(Measures::isSuspicious),
                "adenoma", scores.stream().anyMatch(SlideMeasures::hasMuchAdenoma),
                "not_scored", !sections.isEmpty() && scores.stream().anyMatch(each -> !each.notScored().isEmpty()),
                "blurred", sum.applyAsDouble(each -> each.measures.areas().getOrDefault(Table.BLUR, 0.0))
                        >= Table.flag("blurred").mm2(),
                "little_usable", sum.applyAsDouble(Section::usableAreaMm2) < Table.flag("little_usable").share()
                        * (sum.applyAsDouble(Section::areaMm2) + (keepsPen ? 0 : penMm2)),
                "pen_over_tissue", penMm2 >= Table.flag("pen_over_tissue").mm2());
        return Stream.concat(Table.flags().stream().map(Table.Flag::key), reported.stream()).distinct()
                .filter(key -> ofNumbers.getOrDefault(key, reported.contains(key))).toList();
    }

    private static boolean hasMuchAdenoma(Measures scores) {
        Table.Flag flag = Table.flag("adenoma");
        double epithelium = Table.measurement(Table.TUMOR_FRACTION).whole().stream()
                .mapToDouble(name -> scores.areas().getOrDefault(name, 0.0)).sum();
        return scores.areas().getOrDefault(ADENOMA, 0.0) >= Math.max(flag.mm2(), flag.share() * epithelium);
    }
}
