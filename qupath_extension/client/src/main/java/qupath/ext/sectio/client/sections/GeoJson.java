package qupath.ext.sectio.client.sections;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.locationtech.jts.geom.Polygon;
import qupath.ext.sectio.client.Outline;

/** annotations.geojson as the command line writes it: a flat FeatureCollection, one feature a line. */
public final class GeoJson {
    /**
     * One annotation.
     *
     * @param name null for none
     */
    public record Feature(UUID id, String name, Outline outline, Map<String, String> metadata) {
    }

    private static final Gson GSON = new GsonBuilder().disableHtmlEscaping().create();

    private GeoJson() {
    }

    /** Returns the file's text. Features with no area, and measurements that are not finite, are left out. */
    public static String write(List<Feature> features) {
        return features.stream().flatMap(feature -> json(feature).stream()).map(GSON::toJson)
                .collect(Collectors.joining(",\n", "{\"type\":\"FeatureCollection\",\"features\":[\n", "\n]}\n"));
    }

    private static Optional<Map<String, Object>> json(Feature feature) {
        Outline outline = feature.outline();
        List<List<double[][]>> polygons = Shapes.parts(Shapes.clean(outline.geometry())).stream()
                .map(GeoJson::rings).toList();
        if (polygons.isEmpty()) {
            return Optional.empty();
        }
        var measurements = new LinkedHashMap<>(outline.measurements());
        measurements.values().removeIf(value -> !Double.isFinite(value));
        int[] color = {outline.color() >> 16 & 0xFF, outline.color() >> 8 & 0xFF, outline.color() & 0xFF};
        Map<String, Object> properties = object("objectType", "annotation", "name", feature.name(),
                "classification", object("name", outline.className(), "color", color),
                "measurements", measurements, "metadata", feature.metadata());
        Map<String, Object> geometry = polygons.size() == 1
                ? object("type", "Polygon", "coordinates", polygons.getFirst())
                : object("type", "MultiPolygon", "coordinates", polygons);
        return Optional.of(
                object("type", "Feature", "id", feature.id(), "properties", properties, "geometry", geometry));
    }

    private static List<double[][]> rings(Polygon polygon) {
        // JTS's normal form winds the other way than GeoJSON asks for.
        Polygon wound = (Polygon) polygon.norm().reverse();
        return IntStream.range(-1, wound.getNumInteriorRing())
                .mapToObj(index -> index < 0 ? wound.getExteriorRing() : wound.getInteriorRingN(index))
                .map(ring -> Arrays.stream(ring.getCoordinates()).map(point -> new double[] {point.x, point.y})
                        .toArray(double[][]::new))
                .toList();
    }

    /** Keeps the keys' order. Gson leaves out those whose value is null. */
    private static Map<String, Object> object(Object... keysAndValues) {
        var object = new LinkedHashMap<String, Object>();
        for (int index = 0; index < keysAndValues.length; index += 2) {
            object.put((String) keysAndValues[index], keysAndValues[index + 1]);
        }
        return object;
    }
}
