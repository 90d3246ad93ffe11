package qupath.ext.sectio.objects;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.SlideResult.Section;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.classes.PathClass;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;

/** Puts a whole result into an image as one change, which is one step of Undo. */
public final class ResultWriter {
    /** What is left of a new shape beside one that the user kept is mostly slivers along its edge. */
    private static final double SLIVER_MM2 = 0.002;
    /** A new focus that meets a kept one is that same focus, unless it is this many times as large. */
    private static final double SAME_FOCUS_GROWTH = 2;

    private final ImageData<?> imageData;
    private final RunPlan plan;
    private final SlideResult result;
    private final Inventory inventory;
    private final PixelSize pixel;
    private final Set<PathObject> obsolete = new LinkedHashSet<>();
    /** Everything that can fail is computed first, so that a failure leaves the image as it was. */
    private final List<PathObject> added = new ArrayList<>();
    private final List<Runnable> changes = new ArrayList<>();
    private final Map<PathObject, Double> keptFocusScores = new HashMap<>();

    private ResultWriter(ImageData<?> imageData, RunPlan plan, SlideResult result) {
        this.imageData = imageData;
        this.plan = plan;
        this.result = result;
        inventory = plan.inventory;
        pixel = Measuring.pixelSize(imageData);
    }

    /** Writes the result. The caller has held the hierarchy's lock since it made the plan. */
    public static SlideMeasures write(ImageData<?> imageData, RunPlan plan, SlideResult result) {
        return new ResultWriter(imageData, plan, result).write();
    }

    private SlideMeasures write() {
        obsolete.addAll(plan.replaced);
        List<PathObject> untouchedByRun = new ArrayList<>(inventory.sections());
        Set<PathObject> redone = plan.redone();
        untouchedByRun.removeAll(redone);
        for (PathObject region : inventory.regions()) {
            boolean isReached = plan.selection.isWholeSlide()
                    || inventory.sectionOf(region).filter(redone::contains).isPresent();
            if (isReached && Tags.isUntouched(region) && Inventory.near(region, untouchedByRun).stream()
                    .noneMatch(section -> Annotations.overlap(section, region))) {
                obsolete.add(region);
            }
        }
        replaceMarks(untouchedByRun.stream().anyMatch(Stored::isScored));
        var keptById = RunPlan.byId(inventory);
        for (Section section : result.sections()) {
            PathObject object = section.fixedId().isPresent() ? keptById.get(section.fixedId().get())
                    : add(Tags.SECTION, Table.TISSUE, section.geometry());
            if (object != null) {
                if (section.fixedId().isEmpty() || redone.contains(object)) {
                    fill(object, section);
                }
                arrange(object, section);
            }
        }
        Optional<HeatMap> heatMap = HeatMap.after(imageData, result, plan.selection);

        PathObjectHierarchy hierarchy = imageData.getHierarchy();
        List<String> madeBefore = Provenance.recorded(inventory.root);
        int fociBefore = Focus.all(inventory).size();
        Annotations.remove(hierarchy, obsolete);
        plan.divided.forEach(former -> former.setPathClass(PathClass.StandardPathClasses.REGION));
        inventory.root.addChildObjects(added);
        changes.forEach(Runnable::run);
        keptFocusScores.forEach((focus, score) -> Tags.put(focus, Tags.SCORE, score));
        Numbering.renumberSections(imageData);
        Provenance.record(imageData, plan, result);
        heatMap.ifPresent(map -> map.store(imageData, result.model(Task.TUMOR)));
        SlideMeasures measures = Measuring.update(imageData);
        if (plan.options.scoresTumor()) {
            Numbering.renumberFoci(Inventory.of(hierarchy));
        }
        // The same run again shows the reviewer nothing new.
        if (!madeBefore.equals(Provenance.recorded(inventory.root))
                || measures.sections().size() > inventory.sections().size()
                || Focus.all(Inventory.of(hierarchy)).size() > fociBefore) {
            Tags.set(inventory.root, Tags.SLIDE_REVIEWED, false);
        }
        hierarchy.fireHierarchyChangedEvent(this);
        return measures;
    }

    /** Part of a slide cannot tell which section is which, so there a new one takes the place of that it replaces. */
    private void arrange(PathObject object, Section section) {
        if (plan.selection.isWholeSlide()) {
            changes.add(() -> {
                Cuts.record(object, section.facts());
                Cores.setName(object, section.facts().core());
            });
        } else if (section.fixedId().isEmpty()) {
            Inventory.near(object, plan.replaced).stream().filter(before -> 2 * Shapes.intersection(
                    section.geometry(), Annotations.geometry(before)).getArea() > before.getROI().getArea())
                    .findFirst().ifPresent(before -> Stream.concat(Cuts.TAGS.stream(), Stream.of(Tags.CORE))
                            .forEach(key -> Tags.put(object, key, before.getMetadata().get(key))));
        }
    }

    /** Gives a new or a kept section its numbers, and the regions and foci that no kept one stands in the way of. */
    private void fill(PathObject object, Section section) {
        List<PathObject> staying = Inventory.near(object, inventory.regions()).stream()
                .filter(region -> !obsolete.contains(region)).toList();
        List<PathObject> kept = staying.stream().filter(Tags::isSectios).toList();
        Geometry taken = Annotations.union(kept);
        added.addAll(section.regions().entrySet().parallelStream()
                .filter(region -> section.foci().isEmpty() || !region.getKey().equals(Table.TUMOR))
                .flatMap(region -> besides(taken, region.getValue()).stream().map(free -> predicted(
                        region.getKey().equals(Table.TUMOR) ? Tags.FOCUS : Tags.REGION, region.getKey(), free)))
                .toList());
        List<PathObject> keptFoci = kept.stream().filter(region -> Tags.wasMadeAs(region, Tags.FOCUS)).toList();
        keptFoci.stream().filter(focus -> inventory.sectionOf(focus).orElse(null) == object)
                .filter(focus -> !Tags.isUsersWord(focus) || Focus.of(focus, inventory).isEmpty())
                .forEach(focus -> keptFocusScores.putIfAbsent(focus, 0.0));
        section.foci().forEach(focus -> addFocus(focus, keptFoci, taken));

        boolean isAsSent = staying.isEmpty() && section.fixedId().isEmpty()
                && obsolete.containsAll(Inventory.near(object, inventory.marks()));
        var values = new HashMap<>(section.measures().values());
        // QuPath's floats round the outline, and its own tables show that area.
        values.put(Table.AREA, pixel.toMm2(object.getROI().getArea()));
        if (section.fixedId().isPresent()) {
            // The server cannot know what pen hid from an outline that it was handed, so that is measured here.
            values.put(Table.PEN_AREA, 0.0);
            Optional.ofNullable(Stored.read(object, Level.SECTION).values().get(Table.FRAGMENTS))
                    .ifPresent(fragments -> values.put(Table.FRAGMENTS, fragments));
        }
        changes.add(() -> {
            Stored.clear(object, Level.SECTION);
            Stored.write(object, Level.SECTION,
                    new Measures(values, section.measures().areas(), section.measures().notScored()));
            Tags.put(object, Tags.TUMOR_MODEL, result.model(Task.TUMOR));
            Tags.put(object, Tags.MEASURED, isAsSent ? null : SectionMeasuring.OUTDATED);
        });
    }

    /** What the user erased of a focus, or rejected, must not come back as a new one. */
    private void addFocus(SlideResult.Focus focus, List<PathObject> keptFoci, Geometry taken) {
        Geometry geometry = focus.geometry();
        double score = focus.measures().tumorScore();
        List<PathObject> met = keptFoci.stream()
                .filter(kept -> Annotations.overlap(Annotations.geometry(kept), geometry)).toList();
        met.forEach(kept -> keptFocusScores.merge(kept, score, Math::max));
        double knownPx = met.stream()
                .mapToDouble(kept -> Math.max(kept.getROI().getArea(), Tags.decimal(kept, Tags.AREA_AS_MADE, 0))).sum();
        if (geometry.getArea() > SAME_FOCUS_GROWTH * knownPx) {
            besides(taken, geometry).ifPresent(free -> {
                PathObject object = add(Tags.FOCUS, Table.TUMOR, free);
                Tags.put(object, Tags.SCORE, score);
                Tags.put(object, Tags.POINT, focus.x() + " " + focus.y());
                Tags.put(object, Tags.AREA_AS_MADE, Math.round(geometry.getArea()));
                Tags.put(object, Tags.FOCUS_NUMBER, focus.number());
            });
        }
    }

    /** A class of mark that this run did not look for, as Blur* unless it is asked for, stays with its scores. */
    private void replaceMarks(boolean scoresStay) {
        Selection selection = plan.selection;
        if (selection.isWholeSlide() && !scoresStay) {
            inventory.marks().stream().filter(Tags::isUntouched)
                    .filter(mark -> !result.marks().containsKey(mark.getClassification())).forEach(obsolete::add);
        }
        // A new mark would take a focus out of the scores, though the user has vouched for it.
        List<PathObject> confirmed = Focus.all(inventory).stream()
                .filter(focus -> Focus.CONFIRMED.equals(focus.verdict())).map(Focus::object).toList();
        result.marks().forEach((name, found) -> {
            var made = inventory.all().stream().filter(each -> name.equals(Tags.markMadeAs(each))).toList();
            // Ignore* is the user's own.
            if (name.equals(Table.IGNORE) || plan.scope.marks().containsKey(name)) {
                return;
            }
            List<PathObject> untouched = made.stream().filter(Tags::isUntouched).filter(selection::reaches).toList();
            obsolete.addAll(untouched);
            Geometry all = selection.isWholeSlide() ? found : Shapes.union(List.of(
                    Shapes.minus(Annotations.union(untouched), selection.area()),
                    Shapes.intersection(found, selection.area())));
            Geometry taken = Annotations.union(Stream.of(inventory.marks(name), made, confirmed).flatMap(List::stream)
                    .filter(mark -> !obsolete.contains(mark)).toList());
            besides(taken, all).ifPresent(free -> add(name.equals(Table.PEN) ? Tags.PEN : Tags.MARK, name, free));
        });
    }

    private Optional<Geometry> besides(Geometry taken, Geometry geometry) {
        Geometry free = !taken.intersects(geometry) ? geometry : Shapes.minus(geometry, taken);
        boolean wasCut = free.getArea() < geometry.getArea() - Annotations.SLIVER_PX;
        return Optional.of(wasCut ? withoutNewSlivers(free, geometry) : geometry).filter(rest -> !rest.isEmpty());
    }

    /** Small glands that the cut did not touch are no slivers. */
    private Geometry withoutNewSlivers(Geometry free, Geometry whole) {
        Set<Object> before = new HashSet<>(Shapes.parts(whole));
        return free.getFactory().buildGeometry(Shapes.parts(free).stream()
                .filter(part -> pixel.areaMm2(part) >= SLIVER_MM2 || before.contains(part)).toList());
    }

    private PathObject add(String kind, String className, Geometry geometry) {
        added.add(predicted(kind, className, geometry));
        Tags.put(added.getLast(), Tags.MODEL, kind.equals(Tags.FOCUS) ? null : result.model(Task.TISSUE));
        return added.getLast();
    }

    /** Creates an object that the next run may replace, unless the user touches it. */
    private PathObject predicted(String kind, String className, Geometry geometry) {
        PathObject object = Annotations.create(geometry, plan.plane, Annotations.pathClass(className));
        Tags.put(object, Tags.KIND, kind);
        Tags.put(object, Tags.MADE_AS, className);
        Tags.put(object, Tags.AS_MADE, Tags.checksum(List.of(object)));
        return object;
    }
}
