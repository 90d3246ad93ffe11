package qupath.ext.sectio.client.sections;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.Function;
import org.locationtech.jts.geom.Envelope;

/** The order in which sections are numbered, the same as in Python's {@code sectio.geometry.polygons}. */
public final class ReadingOrder {
    private record Span(double start, double end) {
        static final Comparator<Span> BY_POSITION = Comparator.comparingDouble(Span::start)
                .thenComparingDouble(Span::end);

        double middle() {
            return (start + end) / 2;
        }
    }

    private ReadingOrder() {
    }

    /**
     * Sorts into rows from top to bottom, each from left to right.
     * A row need not be level. Shapes stacked within a row, beside a taller one, are read downward.
     */
    public static <T> List<T> sort(List<T> items, Function<T, Envelope> bounds) {
        Function<T, Span> down = bounds.andThen(box -> new Span(box.getMinY(), box.getMaxY()));
        Function<T, Span> across = bounds.andThen(box -> new Span(box.getMinX(), box.getMaxX()));
        Comparator<T> downward = Comparator.comparingDouble(item -> down.apply(item).middle());
        return bands(items, down).stream()
                .flatMap(row -> bands(row, across).stream())
                .flatMap(column -> column.stream().sorted(downward))
                .toList();
    }

    /** The longest spans found bands, and each other span joins the nearest band that holds its middle. */
    private static <T> List<List<T>> bands(List<T> items, Function<T, Span> spanOf) {
        Comparator<Span> longestFirst = Comparator.<Span>comparingDouble(span -> span.start() - span.end())
                .thenComparing(Span.BY_POSITION);
        var bands = new LinkedHashMap<Span, List<T>>();
        for (T item : items.stream().sorted(Comparator.comparing(spanOf, longestFirst)).toList()) {
            double middle = spanOf.apply(item).middle();
            Span band = bands.keySet().stream()
                    .filter(span -> span.start() <= middle && middle <= span.end())
                    .min(Comparator.<Span>comparingDouble(span -> Math.abs(span.middle() - middle))
                            .thenComparing(Span.BY_POSITION))
                    .orElse(spanOf.apply(item));
            bands.computeIfAbsent(band, key -> new ArrayList<>()).add(item);
        }
        return bands.keySet().stream().sorted(Comparator.comparingDouble(Span::middle)).map(bands::get).toList();
    }
}
