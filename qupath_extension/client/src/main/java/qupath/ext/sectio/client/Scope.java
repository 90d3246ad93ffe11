package qupath.ext.sectio.client;

import java.util.List;
import org.locationtech.jts.geom.Geometry;

/**
 * Limits on one slide's result. Each geometry is a Polygon or a MultiPolygon.
 *
 * @param within new sections and marks are confined to these; if there are none, the whole slide is segmented
 * @param fixed sections to keep as they are
 * @param excluded areas that are not usable tissue, and so not scored; they change no outline
 */
public record Scope(List<Geometry> within, List<FixedSection> fixed, List<Geometry> excluded) {

    public static final Scope WHOLE_SLIDE = new Scope(List.of(), List.of(), List.of());

    /** Copies the lists. */
    public Scope {
        within = List.copyOf(within);
        fixed = List.copyOf(fixed);
        excluded = List.copyOf(excluded);
    }

    /** An outline that comes back measured and scored under its id, and that no new section overlaps. */
    public record FixedSection(String id, Geometry geometry) {
    }
}
