package qupath.ext.sectio.objects;

import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.PenMarks;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.objects.PathObject;

/**
 * Measures one section from its outline and from the marks and regions that lie on it, whenever one of them changed.
 *
 * <p>So scores follow corrections, merges and splits. Only tissue that the model never saw takes a score away. That is
 * told by the bare area, which no region covers: lumina and glass when the section was scored, and more once it grows.
 */
final class SectionMeasuring {
    /** In place of a checksum: the server's numbers do not know all that the user has drawn. */
    static final String OUTDATED = "outdated";

    private static final String GROWN = "The section has tissue that was not scored. Segment again to score it.";
    private static final String REGIONS_DELETED = "The class regions were deleted. Segment again to score it.";
    private static final String RESCALED = "The pixel size has changed. Segment again to score the section.";
    private static final String NO_TISSUE = "There is no usable tissue.";
    /** The last is that of format 1. */
    private static final Set<String> AWAITING =
            Set.of(GROWN, REGIONS_DELETED, "A corrected section has not been scored. Segment again to score it.");
    private static final double UNSEEN_MM2 = 0.05;
    /** Imported measurements are 32-bit floats. */
    private static final double AREA_TOLERANCE = 1e-4;

    private final PathObject section;
    private final Inventory inventory;
    private final PixelSize pixel;
    private final List<PathObject> rivals;
    private final List<PathObject> marks;
    private final List<PathObject> regions;
    /** The checksum of all that makes up the usable tissue. */
    private final String ground;

    SectionMeasuring(PathObject section, Inventory inventory, PixelSize pixel) {
        this.section = section;
        this.inventory = inventory;
        this.pixel = pixel;
        rivals = inventory.rivals(section);
        marks = Inventory.near(section, inventory.marks());
        regions = Stored.isScored(section) ? Inventory.near(section, inventory.regions()) : List.of();
        ground = Tags.checksum(Stream.of(List.of(section), rivals, marks).flatMap(List::stream).toList());
    }

    /** Returns whether a section lacks a score that a run would give it. */
    static boolean awaitsScore(SlideMeasures.Section section) {
        String reason = Objects.requireNonNullElse(section.measures().notScored(), GROWN);
        return section.usableAreaMm2() > 0 && (AWAITING.contains(reason) || reason.equals(RESCALED));
    }

    Measures update() {
        String scale = " at " + (float) pixel.toMm2(1e6);
        String checksum = ground + " " + Tags.checksum(regions) + scale;
        String before = section.getMetadata().get(Tags.MEASURED);
        if (Stored.isScored(section) && before != null && !before.equals(OUTDATED) && !before.endsWith(scale)) {
            Tags.put(section, Tags.NOT_SCORED, RESCALED);
        }
        Measures stored = Stored.read(section, Level.SECTION);
        boolean isWhole = stored.values().keySet().containsAll(Set.of(Table.AREA, Table.FRAGMENTS, Table.PEN_AREA));
        if (isWhole && stored.values().containsKey(Table.USABLE_AREA) && checksum.equals(before)) {
            return stored;
        }
        boolean isAsSent = isWhole && (before == null || before.equals(OUTDATED))
                && isClose(stored.values().get(Table.AREA), pixel.toMm2(section.getROI().getArea()));
        if (isAsSent) {
            remember(stored);
        }
        boolean holds = isAsSent && before == null
                && rivals.stream().noneMatch(each -> Annotations.overlap(each, section));
        Measures measures = holds ? accepted(stored) : measured(stored, isAsSent);
        Stored.write(section, Level.SECTION, measures);
        Tags.put(section, Tags.MEASURED, checksum);
        return measures;
    }

    /** Returns the usable part of each region that lies on the section. */
    Map<PathObject, Geometry> pieces() {
        return Claims.of(regions, usable(inventory.outline(section)), ground);
    }

    /** Keeps in the metadata what the annotations cannot tell again. */
    private void remember(Measures sent) {
        double penMm2 = sent.values().get(Table.PEN_AREA);
        if (penMm2 > 0 && !Tags.has(section, Tags.PEN_DEPTH)) {
            Tags.put(section, Tags.PEN_DEPTH, pen().depth(Annotations.geometry(section), penMm2));
        }
        if (sent.cutOff() != null) {
            Tags.put(section, Tags.CUT_OFF, sent.cutOff());
        }
    }

    private Measures accepted(Measures sent) {
        var values = new HashMap<>(sent.values());
        double usableMm2 = values.computeIfAbsent(
                Table.USABLE_AREA, key -> pixel.areaMm2(usable(Annotations.geometry(section))));
        accept(usableMm2 - sent.classAreasMm2().values().stream().mapToDouble(Double::doubleValue).sum());
        return new Measures(values, sent.areas(), sent.notScored());
    }

    private Measures measured(Measures stored, boolean isAsSent) {
        Geometry outline = inventory.outline(section);
        Geometry usable = usable(outline);
        double areaMm2 = rivals.isEmpty() ? pixel.toMm2(section.getROI().getArea()) : pixel.areaMm2(outline);
        // A number that only the server can work out does not outlast an edit.
        var values = new HashMap<>(isAsSent ? stored.values() : Map.of());
        PenMarks pen = pen();
        Double fragments = stored.values().get(Table.FRAGMENTS);
        boolean isSameOutline = fragments != null && isClose(stored.values().getOrDefault(Table.AREA, 0.0), areaMm2);
        values.put(Table.AREA, areaMm2);
        values.put(Table.FRAGMENTS, isSameOutline ? fragments : pen.fragments(outline));
        values.put(Table.PEN_AREA, pen.areaMm2(outline, Tags.decimal(section, Tags.PEN_DEPTH, 0)));
        values.put(Table.USABLE_AREA, usable.isEmpty() ? 0
                : areaMm2 - pixel.toMm2(outline.getArea() - usable.getArea()));
        var areas = new LinkedHashMap<String, Double>();
        Stored.classes(section).forEach(name -> areas.put(name, 0.0));
        boolean hasClasses = !areas.keySet().stream().allMatch(Table::isMark);
        marks.stream().map(inventory::className).distinct().filter(name -> !name.equals(Table.PEN)).forEach(name ->
                areas.put(name, pixel.areaMm2(Shapes.intersection(markOf(name), outline))));
        if (hasClasses) {
            return scored(values, areas, usable, stored);
        }
        boolean isUncovered = !isAsSent && NO_TISSUE.equals(stored.notScored()) && pixel.areaMm2(usable) > UNSEEN_MM2;
        return new Measures(values, areas, isUncovered ? GROWN : stored.notScored());
    }

    private Measures scored(Map<String, Double> values, Map<String, Double> areas, Geometry usable, Measures stored) {
        Map<PathObject, Geometry> pieces = Claims.of(regions, usable, ground);
        regions.stream().filter(region -> Tags.wasMadeAs(region, Tags.FOCUS) || Focus.of(region, inventory).isPresent())
                .filter(focus -> inventory.sectionOf(focus).orElse(null) == section)
                .forEach(focus -> Tags.put(focus, Tags.LEFT_OUT, pieces.containsKey(focus) ? null : "true"));
        double bareMm2 = pixel.toMm2(usable.getArea() - pieces.values().stream().mapToDouble(Geometry::getArea).sum());
        // The model's own reason, such as blur, holds until the next run.
        String reason = AWAITING.contains(stored.notScored()) || NO_TISSUE.equals(stored.notScored())
                ? "" : stored.notScored();
        if (usable.isEmpty()) {
            return new Measures(values, areas, null).withheld(reason.isEmpty() ? NO_TISSUE : reason);
        }
        double unseenMm2 = bareMm2 - Tags.decimal(section, Tags.BARE, bareMm2);
        boolean isSameGround = ground.equals(section.getMetadata().get(Tags.GROUND));
        if (unseenMm2 > UNSEEN_MM2 && (pieces.isEmpty() || !isSameGround)) {
            return new Measures(values, areas, null)
                    .withheld(!reason.isEmpty() ? reason : pieces.isEmpty() ? REGIONS_DELETED : GROWN);
        }
        // Small additions must not add up unnoticed, so they do not become the new ground.
        if (isSameGround || unseenMm2 <= AREA_TOLERANCE) {
            accept(bareMm2);
        }
        values.put(Table.TUMOR_SCORE, 0.0);
        values.put(Table.LARGEST_FOCUS, 0.0);
        pieces.forEach((region, piece) -> count(region, piece, values, areas));
        if (!reason.isEmpty()) {
            values.remove(Table.TUMOR_SCORE);
        }
        Arrays.stream(Tags.decimals(section, Tags.CUT_OFF)).forEach(cutOff -> values.put(Table.CUT_OFF, cutOff));
        Tags.put(section, Tags.SCORED_FROM,
                pieces.keySet().stream().anyMatch(Tags::isUsersWord) ? "corrected regions" : null);
        return new Measures(values, areas, reason).withShares();
    }

    private void count(PathObject region, Geometry piece, Map<String, Double> values, Map<String, Double> areas) {
        String name = inventory.className(region);
        if (!name.isEmpty() && !Table.isMark(name)) {
            areas.merge(name, pixel.areaMm2(piece), Double::sum);
        }
        if (name.equals(Table.TUMOR)) {
            Optional<Focus> focus = Focus.of(region, inventory);
            focus.ifPresent(found -> values.merge(Table.TUMOR_SCORE, found.score(), Math::max));
            // Tumor of format 1 is not divided into foci.
            (focus.isPresent() ? List.of(piece) : Shapes.parts(piece))
                    .forEach(part -> values.merge(Table.LARGEST_FOCUS, pixel.areaMm2(part), Math::max));
        }
    }

    private void accept(double bareMm2) {
        if (Stored.isScored(section)) {
            Tags.put(section, Tags.GROUND, ground);
            Tags.put(section, Tags.BARE, Math.max(bareMm2, Tags.decimal(section, Tags.BARE, 0)));
        }
    }

    private Geometry usable(Geometry outline) {
        return marks.stream().map(Annotations::geometry).reduce(outline, Shapes::minus);
    }

    private Geometry markOf(String className) {
        return Annotations.union(marks.stream().filter(mark -> inventory.className(mark).equals(className)).toList());
    }

    private PenMarks pen() {
        return new PenMarks(markOf(Table.PEN), pixel);
    }

    private static boolean isClose(double stored, double actual) {
        return Math.abs(stored - actual) <= AREA_TOLERANCE * actual;
    }
}
