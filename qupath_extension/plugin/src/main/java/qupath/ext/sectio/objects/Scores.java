package qupath.ext.sectio.objects;

import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Envelope;
import qupath.ext.sectio.client.Suspicion;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.objects.PathObject;

/** Keeps tumor scores on a section, or on the root object for the slide. */
final class Scores {
    private Scores() {
    }

    static Optional<TumorScores> read(PathObject object) {
        Optional<Envelope> box = Optional.ofNullable(object.getMetadata().get(Tags.MOST_SUSPICIOUS))
                .map(text -> Stream.of(text.split(" ")).mapToDouble(Double::parseDouble).toArray())
                .map(sides -> new Envelope(sides[0], sides[2], sides[1], sides[3]));
        String notScored = object.getMetadata().getOrDefault(Vocabulary.NOT_SCORED_KEY, "");
        return TumorScores.read(measurements(object), new Suspicion(notScored, box));
    }

    static void write(PathObject object, Optional<TumorScores> scores) {
        var list = object.getMeasurementList();
        list.removeAll(list.getNames().stream().filter(Vocabulary::isTumorMeasurement).toArray(String[]::new));
        scores.ifPresent(found -> found.measurements().forEach(list::put));
        Tags.put(object, Vocabulary.NOT_SCORED_KEY, scores.map(TumorScores::notScored).orElse(null));
        Tags.put(object, Tags.MOST_SUSPICIOUS, scores.map(TumorScores::mostSuspicious)
                .map(box -> String.format(Locale.ROOT, "%.0f %.0f %.0f %.0f",
                        box.getMinX(), box.getMinY(), box.getMaxX(), box.getMaxY()))
                .orElse(null));
        object.getMetadata().remove(Tags.SCORED_FROM);
    }

    static Map<String, Double> measurements(PathObject object) {
        var list = object.getMeasurementList();
        var measurements = new LinkedHashMap<String, Double>();
        list.getNames().forEach(name -> measurements.put(name, list.get(name)));
        return measurements;
    }
}
