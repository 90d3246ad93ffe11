package qupath.ext.sectio.client;

import java.util.List;
import java.util.Map;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Facts;

/**
 * Limits on one slide's result. Each geometry is a Polygon or a MultiPolygon.
 *
 * @param within new sections and marks are confined to these; if there are none, the whole slide is segmented
 * @param fixed sections to keep as they are
 * @param excluded areas that are not usable tissue, and so not scored; they change no outline
 * @param cores the user's TMA grid, by name: the tissue in each is one section, and no other is new
 * @param marks by class, as the user corrected them, in place of those that the server finds
 */
public record Scope(List<Geometry> within, List<FixedSection> fixed, List<Geometry> excluded,
        Map<String, Geometry> cores, Map<String, Geometry> marks) {

    /**
     * An outline that comes back measured and scored under its id, and that no new section overlaps.
     *
     * @param facts the user's word: no other section joins its piece, unless that is 0
     */
    public record FixedSection(String id, Geometry geometry, Facts facts) {
    }
}
