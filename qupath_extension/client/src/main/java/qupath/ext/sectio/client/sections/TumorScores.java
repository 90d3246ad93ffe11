package qupath.ext.sectio.client.sections;

import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Suspicion;

/**
 * The tumor numbers of one section or one slide. A number that would mean nothing is null.
 *
 * @param tumorScore Tumor over all epithelium: Tumor, Adenoma and Mucosa
 * @param mostSuspicious the bounds of the largest tumor focus, or null
 * @param notScored why there is no tumor score, or ""
 */
public record TumorScores(
        Map<String, Double> classAreasMm2,
        Double tumorScore,
        Double tumorStromaRatio,
        Double largestFocusMm2,
        Envelope mostSuspicious,
        String notScored) {
    private static final double MIN_EPITHELIUM_MM2 = 0.01;
    private static final List<String> OTHER_EPITHELIUM = List.of("Adenoma", "Mucosa");
    private static final String STROMA = "Stroma";

    /** Returns no numbers, only the reason. */
    public static TumorScores refused(String reason) {
        return new TumorScores(Map.of(), null, null, null, null, reason);
    }

    /** Reads an object's measurements. It finds nothing if tumor scoring was not chosen. */
    public static Optional<TumorScores> read(Map<String, ? extends Number> measurements, Suspicion suspicion) {
        var areas = new LinkedHashMap<String, Double>();
        measurements.forEach((name, value) -> {
            if (Vocabulary.isClassArea(name)) {
                areas.put(name.substring(0, name.lastIndexOf(Vocabulary.CLASS_AREA_SUFFIX)), value.doubleValue());
            }
        });
        if (areas.isEmpty() && suspicion.notScored().isEmpty()) {
            return Optional.empty();
        }
        Function<String, Double> number = name ->
                measurements.containsKey(name) ? measurements.get(name).doubleValue() : null;
        return Optional.of(new TumorScores(areas, number.apply(Vocabulary.TUMOR_SCORE),
                number.apply(Vocabulary.TUMOR_STROMA_RATIO), number.apply(Vocabulary.LARGEST_FOCUS),
                suspicion.mostSuspicious().orElse(null), suspicion.notScored()));
    }

    /** Scores a slide from its sections. If one of them has no class areas, the slide has its reason instead. */
    public static TumorScores total(List<TumorScores> sections) {
        var areas = new LinkedHashMap<String, Double>();
        double focus = 0;
        Envelope box = null;
        for (TumorScores section : sections) {
            if (section.classAreasMm2.isEmpty()) {
                return section;
            }
            section.classAreasMm2.forEach((name, area) -> areas.merge(name, area, Double::sum));
            if (section.largestFocusMm2 != null && section.largestFocusMm2 > focus) {
                focus = section.largestFocusMm2;
                box = section.mostSuspicious;
            }
        }
        return score(areas, focus, box);
    }

    /** Scores the same classes anew, from regions that do not overlap. */
    public TumorScores remeasured(Map<String, ? extends Geometry> regions, PixelSize pixel) {
        var areas = new LinkedHashMap<>(classAreasMm2);
        areas.replaceAll((name, area) -> 0.0);
        regions.forEach((name, region) -> areas.put(name, pixel.areaMm2(region)));
        return Stream.ofNullable(regions.get(Vocabulary.TUMOR)).flatMap(tumor -> Shapes.parts(tumor).stream())
                .max(Comparator.comparingDouble(Geometry::getArea))
                .map(focus -> score(areas, pixel.areaMm2(focus), focus.getEnvelopeInternal()))
                .orElseGet(() -> score(areas, 0, null));
    }

    /** Returns the numbers that exist, named as users see them. */
    public Map<String, Double> measurements() {
        var measurements = new LinkedHashMap<String, Double>();
        measurements.put(Vocabulary.TUMOR_SCORE, tumorScore);
        measurements.put(Vocabulary.TUMOR_STROMA_RATIO, tumorStromaRatio);
        measurements.put(Vocabulary.LARGEST_FOCUS, largestFocusMm2);
        classAreasMm2.forEach((name, area) -> measurements.put(name + Vocabulary.CLASS_AREA_SUFFIX, area));
        measurements.values().removeIf(Objects::isNull);
        return measurements;
    }

    /** The rule of Python's {@code sectio.tumor.measuring.score}. */
    static TumorScores score(Map<String, Double> areas, double focusMm2, Envelope box) {
        if (!areas.containsKey(Vocabulary.TUMOR)) {
            return new TumorScores(areas, null, null, null, null, "The model has no class named Tumor.");
        }
        double tumor = areas.get(Vocabulary.TUMOR);
        double epithelium = tumor + OTHER_EPITHELIUM.stream().mapToDouble(name -> areas.getOrDefault(name, 0.0)).sum();
        if (epithelium < MIN_EPITHELIUM_MM2) {
            return new TumorScores(areas, null, null, focusMm2, box, "No epithelium was found.");
        }
        Double ratio = areas.containsKey(STROMA) && tumor >= MIN_EPITHELIUM_MM2
                ? tumor / (tumor + areas.get(STROMA)) : null;
        if (OTHER_EPITHELIUM.stream().noneMatch(areas::containsKey)) {
            return new TumorScores(areas, null, ratio, focusMm2, box,
                    "The model has no class named Mucosa to compare Tumor with.");
        }
        return new TumorScores(areas, tumor / epithelium, ratio, focusMm2, box, "");
    }
}
