package qupath.ext.sectio.objects;

import com.google.common.collect.MapMaker;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.lib.objects.PathObject;
import qupath.lib.roi.interfaces.ROI;

/** Settles which region holds where several overlap. Cuts are remembered, so that a verdict takes no geometry. */
final class Claims {
    private record Cut(String by, Geometry piece) {
    }

    private static final Map<ROI, Cut> CLIPPED = new MapMaker().weakKeys().makeMap();
    private static final Map<ROI, Cut> UNCLAIMED = new MapMaker().weakKeys().makeMap();

    /**
     * Returns the part of each region that counts, in the order of {@link Tags#PRECEDENCE}.
     *
     * @param area all that can count, or null for no limit
     * @param areaChecksum changes whenever the area does
     */
    static Map<PathObject, Geometry> of(List<PathObject> regions, Geometry area, String areaChecksum) {
        var pieces = new LinkedHashMap<PathObject, Geometry>();
        var claimants = new ArrayList<PathObject>();
        for (PathObject region : regions.stream().sorted(Tags.PRECEDENCE).toList()) {
            Geometry whole = Annotations.geometry(region);
            Geometry inside = area == null ? whole
                    : cut(CLIPPED, region, areaChecksum, () -> Shapes.intersection(whole, area));
            List<PathObject> over = Inventory.near(region, claimants);
            Geometry own = cut(UNCLAIMED, region, areaChecksum + " " + Tags.checksum(over),
                    () -> over.stream().map(Annotations::geometry).reduce(inside, Shapes::minus));
            if (Tags.isRedrawn(region)) {
                claimants.add(region);
            }
            if (own.getArea() > Annotations.SLIVER_PX) {
                pieces.put(region, own);
            }
        }
        return pieces;
    }

    private static Geometry cut(Map<ROI, Cut> cuts, PathObject region, String by, Supplier<Geometry> cutting) {
        return cuts.compute(region.getROI(),
                (roi, last) -> last != null && last.by.equals(by) ? last : new Cut(by, cutting.get())).piece;
    }
}
