package qupath.ext.sectio.objects;

import com.google.common.primitives.Doubles;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import org.locationtech.jts.geom.util.AffineTransformation;
import org.locationtech.jts.geom.util.NoninvertibleTransformationException;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.sections.Facts;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/**
 * Which sections are cuts through one piece of tissue, which of them is best, and how they lie on each other.
 * It is all in the sections' metadata, so Undo, saving and exports carry it.
 */
public final class Cuts {
    static final Set<String> TAGS = Set.of(Tags.PIECE, Tags.BEST, Tags.TO_BEST, Tags.USERS_PIECE, Tags.USERS_BEST);
    /** The server's choice of the best cut must outlast QuPath's rounding of the areas. */
    private static final double HEAD_START = 1.001;

    private Cuts() {
    }

    /** Returns the cuts through a section's piece, itself included, by number. */
    public static List<PathObject> of(PathObject section, List<PathObject> sections) {
        int piece = piece(section);
        return sections.stream().filter(other -> other == section || piece != 0 && piece(other) == piece).toList();
    }

    /** Returns the map from one cut's pixels to the same spot on another, if both are aligned. */
    public static Optional<AffineTransformation> between(PathObject from, PathObject to) {
        return toBest(from).flatMap(there -> toBest(to).flatMap(Cuts::inverse).map(there::compose));
    }

    /** Makes one piece of the pieces that these sections belong to. The first keeps its best cut and its alignment. */
    public static void join(ImageData<?> imageData, Collection<? extends PathObject> objects) {
        List<PathObject> cuts = affected(imageData, objects, 2, "Select two or more cuts through one piece of tissue.");
        int first = piece(cuts.stream().filter(objects::contains).findFirst().orElseThrow());
        for (PathObject cut : cuts) {
            if (piece(cut) != first) {
                forget(cut);
                Tags.put(cut, Tags.PIECE, first);
            }
            Tags.set(cut, Tags.USERS_PIECE, true);
        }
    }

    /** Makes each of these sections a piece of its own. */
    public static void part(ImageData<?> imageData, Collection<? extends PathObject> objects) {
        var cuts = affected(imageData, objects, 1, "Select the sections that do not belong to their piece.");
        cuts.stream().filter(objects::contains).forEach(Cuts::forget);
        cuts.forEach(cut -> Tags.set(cut, Tags.USERS_PIECE, true));
    }

    public static void chooseBest(ImageData<?> imageData, PathObject section) {
        affected(imageData, Collections.singleton(section), 1, "Select one section, the best cut of its piece.")
                .forEach(cut -> Tags.set(cut, Tags.USERS_BEST, cut == section));
    }

    /** Has the server fit the cuts of each piece on to its best, and records that unless they changed meanwhile. */
    public static void align(ImageData<?> imageData, Function<Scope, SlideResult> server) {
        Scope asked = asTheyAre(imageData);
        List<SlideResult.Section> fitted = asked.fixed().isEmpty() ? List.of() : server.apply(asked).sections();
        synchronized (imageData.getHierarchy()) {
            if (!fitted.isEmpty() && asked.equals(asTheyAre(imageData))) {
                var sections = RunPlan.byId(Inventory.of(imageData.getHierarchy()));
                fitted.forEach(each -> each.fixedId().ifPresent(id -> recordFit(sections.get(id), each.facts())));
                imageData.setChanged(true);
            }
        }
    }

    static void forget(PathObject section) {
        section.getMetadata().keySet().removeAll(TAGS);
    }

    /** Returns what the server is to take as given. */
    static Facts usersWord(PathObject section, String core) {
        return new Facts("", Tags.is(section, Tags.USERS_PIECE) ? piece(section) : 0, Tags.is(section, Tags.USERS_BEST),
                List.of(), core, false, false);
    }

    /** Records what the server found. */
    static void record(PathObject section, Facts facts) {
        Tags.put(section, Tags.PIECE, facts.piece());
        Tags.set(section, Tags.BEST, facts.best());
        recordFit(section, facts);
    }

    static void recordFit(PathObject section, Facts facts) {
        Tags.put(section, Tags.TO_BEST, Doubles.join(" ", Doubles.toArray(facts.toBest())));
    }

    /** Numbers the pieces by their first cuts, and gives each one best cut: the user's, or the most usable. */
    static void settle(List<PathObject> sections, ToDoubleFunction<PathObject> usable, boolean isArray) {
        var pieces = new LinkedHashMap<Object, List<PathObject>>();
        sections.forEach(section -> pieces.computeIfAbsent(
                isArray || piece(section) == 0 ? section : piece(section), key -> new ArrayList<>()).add(section));
        int number = 0;
        for (List<PathObject> cuts : pieces.values()) {
            PathObject best = Collections.max(cuts, Comparator
                    .comparing((PathObject cut) -> Tags.is(cut, Tags.USERS_BEST))
                    .thenComparing(cut -> usable.applyAsDouble(cut) * (Tags.is(cut, Tags.BEST) ? HEAD_START : 1)));
            if (!Tags.is(best, Tags.BEST)) {
                realign(cuts, best);
            }
            number++;
            for (PathObject cut : cuts) {
                Tags.put(cut, Tags.PIECE, number);
                Tags.put(cut, Tags.BEST, cut == best ? "yes" : "no");
            }
        }
    }

    static int piece(PathObject section) {
        return Tags.number(section, Tags.PIECE);
    }

    /** Returns all cuts through the pieces of the sections among these objects, of which there must be enough. */
    private static List<PathObject> affected(
            ImageData<?> imageData, Collection<? extends PathObject> objects, int fewest, String advice) {
        List<PathObject> sections = Inventory.of(imageData.getHierarchy()).sections();
        if (sections.stream().filter(objects::contains).count() < fewest) {
            throw new SectioException(advice);
        }
        if (Measuring.update(imageData).microarray()) {
            throw new SectioException("The cores of a tissue microarray are no serial cuts.");
        }
        return sections.stream().filter(cut -> !Collections.disjoint(of(cut, sections), objects)).toList();
    }

    private static Scope asTheyAre(ImageData<?> imageData) {
        Measuring.update(imageData);
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        var cuts = RunPlan.fixed(inventory.sections().stream().filter(cut -> of(cut, inventory.sections()).size() > 1),
                inventory, cut -> new Facts("", piece(cut), Tags.is(cut, Tags.BEST), List.of(), "", false, false));
        return new Scope(cuts.stream().map(Scope.FixedSection::geometry).toList(), cuts, List.of(), Map.of(), Map.of());
    }

    private static void realign(List<PathObject> cuts, PathObject best) {
        for (PathObject cut : cuts.stream().filter(each -> each != best).toList()) {
            Tags.put(cut, Tags.TO_BEST, between(cut, best).map(AffineTransformation::getMatrixEntries)
                    .map(m -> Doubles.join(" ", m[0], m[1], m[3], m[4], m[2], m[5])).orElse(null));
        }
        Tags.put(best, Tags.TO_BEST, null);
    }

    private static Optional<AffineTransformation> toBest(PathObject cut) {
        if (Tags.is(cut, Tags.BEST)) {
            return Optional.of(new AffineTransformation());
        }
        double[] m = Tags.decimals(cut, Tags.TO_BEST);
        return m.length == 6 ? Optional.of(new AffineTransformation(m[0], m[1], m[4], m[2], m[3], m[5]))
                : Optional.empty();
    }

    private static Optional<AffineTransformation> inverse(AffineTransformation map) {
        try {
            return Optional.of(map.getInverse());
        } catch (NoninvertibleTransformationException e) {
            return Optional.empty();
        }
    }
}
