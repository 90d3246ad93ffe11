package qupath.ext.sectio.objects;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.locationtech.jts.algorithm.MinimumBoundingCircle;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SlideResult.Microarray;
import qupath.ext.sectio.client.SlideResult.Place;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;
import qupath.lib.objects.TMACoreObject;
import qupath.lib.objects.hierarchy.DefaultTMAGrid;
import qupath.lib.objects.hierarchy.TMAGrid;
import qupath.lib.roi.RoiTools;

/** QuPath's TMA grid is the user's word: its cores bound and name the sections, and get their numbers. */
public final class Cores {
    /** The image's property with the grid that Sectio found, as JSON. */
    private static final String FOUND = "sectio.grid";
    /** A core's circle is this much wider than its tissue, so that the next run cuts nothing off. */
    private static final double MARGIN = 1.04;

    private final List<TMACoreObject> all;
    private final int columns;

    Cores(TMAGrid grid) {
        all = grid == null ? List.of() : grid.getTMACoreList();
        columns = grid == null ? 1 : grid.getGridWidth();
    }

    /** Returns whether Sectio has found a grid, and the image has none of QuPath's. */
    static boolean canMakeGrid(ImageData<?> imageData, Inventory inventory) {
        return imageData.getProperty(FOUND) != null && !inventory.cores.exist()
                && !Tags.values(inventory.sections(), Tags.CORE).isEmpty();
    }

    /** Makes QuPath's grid from Sectio's. Each circle holds its whole section, and a place without one is missing. */
    public static void makeGrid(ImageData<?> imageData) {
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        if (!canMakeGrid(imageData, inventory)) {
            throw new SectioException(inventory.cores.exist()
                    ? "This image has a TMA grid already." : "Sectio has found no grid here. Segment the whole slide.");
        }
        Microarray found = Tags.GSON.fromJson((String) imageData.getProperty(FOUND), Microarray.class);
        double usualPx = found.coreDiameterUm() / Measuring.pixelSize(imageData).umX();
        var byName = inventory.sections().stream().collect(Collectors.groupingBy(Cores::name));
        var cores = new ArrayList<TMACoreObject>();
        for (Place place : found.places()) {
            List<PathObject> own = byName.getOrDefault(place.name(), List.of());
            var circle = new MinimumBoundingCircle(Annotations.union(own));
            Coordinate centre = own.isEmpty() ? new Coordinate(place.x(), place.y()) : circle.getCentre();
            TMACoreObject core = PathObjects.createTMACoreObject(centre.x, centre.y,
                    MARGIN * Math.max(usualPx, 2 * circle.getRadius()), false, inventory.plane());
            core.setName(place.name());
            core.setMissing(own.isEmpty()
                    && byName.getOrDefault("", List.of()).stream().noneMatch(each -> Annotations.holds(core, each)));
            cores.add(core);
        }
        imageData.getHierarchy().setTMAGrid(DefaultTMAGrid.create(cores, found.columns()));
        Measuring.update(imageData);
    }

    static void recordFound(ImageData<?> imageData, Optional<Microarray> found) {
        found.filter(grid -> !grid.places().isEmpty()).ifPresentOrElse(
                grid -> imageData.setProperty(FOUND, Tags.GSON.toJson(grid)), () -> imageData.removeProperty(FOUND));
    }

    /** Returns the name of a section's core, or "". */
    static String name(PathObject section) {
        return section.getMetadata().getOrDefault(Tags.CORE, "");
    }

    /** Gives a section its core, or none for "". Unless the user has named it, that is its name too. */
    static void setName(PathObject section, String core) {
        if (Tags.hasDefaultName(section)) {
            section.setName(core.isEmpty() ? "Section " + Tags.number(section) : core);
        }
        Tags.put(section, Tags.CORE, core);
    }

    boolean exist() {
        return !all.isEmpty();
    }

    /** Changes with all that a run depends on. */
    String checksum() {
        return exist() ? Tags.checksum(all.stream().filter(core -> !core.isMissing()).toList()) : "";
    }

    /** Returns the core that a section's middle lies in. */
    Optional<TMACoreObject> of(PathObject section) {
        return Inventory.near(section, all).stream().filter(core -> Annotations.holds(core, section))
                .min(Comparator.comparingDouble(core -> RoiTools.getCentroidDistance(core.getROI(), section.getROI())));
    }

    /** Returns the name of a section's core, or its row and column if it has none, or "" outside the grid. */
    String nameOf(PathObject section) {
        return of(section).map(core -> !Objects.requireNonNullElse(core.getName(), "").isBlank() ? core.getName()
                : (all.indexOf(core) / columns + 1) + "-" + (all.indexOf(core) % columns + 1)).orElse("");
    }

    /** Returns whether there is a grid, and a section, such as control tissue, lies in none of its cores. */
    boolean leaveOut(PathObject section) {
        return exist() && of(section).isEmpty()
                && Inventory.near(section, all).stream().noneMatch(core -> Annotations.overlap(core, section));
    }

    /** Returns the outlines of the cores to segment, by ID, as names may repeat. A missing one has to be selected. */
    Map<String, Geometry> toSegment(Selection selection) {
        var outlines = new LinkedHashMap<String, Geometry>();
        boolean areSelected = all.stream().anyMatch(selection::has);
        all.stream().filter(core -> selection.has(core) || !areSelected && !core.isMissing() && selection.reaches(core))
                .forEach(core -> outlines.put(core.getID().toString(), Annotations.geometry(core)));
        if (exist() && outlines.isEmpty() && selection.isWholeSlide()) {
            throw new SectioException(
                    "Every core of the TMA grid is marked as missing. Correct the grid, or delete it.");
        }
        return outlines;
    }

    /** Gives each core the numbers of its sections. A measurement of the user's is never replaced. */
    void measure(List<SlideMeasures.Section> measured, List<PathObject> sections) {
        var inside = new HashMap<PathObject, List<SlideMeasures.Section>>();
        for (int index = 0; index < sections.size(); index++) {
            inside.computeIfAbsent(of(sections.get(index)).orElse(null), core -> new ArrayList<>())
                    .add(measured.get(index));
        }
        for (TMACoreObject core : all) {
            var list = core.getMeasurementList();
            list.removeAll(core.getMetadata().getOrDefault(Tags.MEASURED, "").split(";"));
            Map<String, Double> numbers = !inside.containsKey(core) ? new HashMap<>() : SlideMeasures
                    .of(inside.get(core), Measures.NONE, List.of(), false, false).total().labelled(Level.SLIDE);
            Table.measurements(Level.SLIDE).stream().filter(Table.Measurement::bestOnly)
                    .forEach(each -> numbers.remove(each.label()));
            inside.getOrDefault(core, List.of()).forEach(section -> section.measures().areas().forEach((name, area) -> {
                if (Table.isMark(name)) {
                    numbers.merge(Table.areaLabel(name), area, Double::sum);
                }
            }));
            numbers.keySet().removeIf(list::containsKey);
            numbers.forEach(list::put);
            Tags.put(core, Tags.MEASURED, String.join(";", numbers.keySet()));
        }
    }
}
