package qupath.ext.sectio.objects;

import com.google.common.primitives.Doubles;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.locationtech.jts.geom.util.AffineTransformation;
import org.locationtech.jts.geom.util.NoninvertibleTransformationException;
import qupath.ext.sectio.client.sections.Facts;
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
    static void join(List<PathObject> chosen, List<PathObject> sections) {
        List<PathObject> first = of(chosen.getFirst(), sections);
        for (PathObject cut : chosen.stream().flatMap(each -> of(each, sections).stream()).distinct().toList()) {
            if (!first.contains(cut)) {
                forget(cut);
                Tags.put(cut, Tags.PIECE, Integer.toString(piece(chosen.getFirst())));
            }
            Tags.set(cut, Tags.USERS_PIECE, true);
        }
    }

    /** Makes each of these sections a piece of its own. */
    static void part(List<PathObject> chosen, List<PathObject> sections) {
        List<PathObject> affected = chosen.stream().flatMap(each -> of(each, sections).stream()).toList();
        chosen.forEach(Cuts::forget);
        affected.forEach(cut -> Tags.set(cut, Tags.USERS_PIECE, true));
    }

    static void chooseBest(PathObject section, List<PathObject> sections) {
        of(section, sections).forEach(cut -> Tags.set(cut, Tags.USERS_BEST, cut == section));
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
        Tags.put(section, Tags.PIECE, Integer.toString(facts.piece()));
        Tags.set(section, Tags.BEST, facts.best());
        recordFit(section, facts);
    }

    static void recordFit(PathObject section, Facts facts) {
        Tags.put(section, Tags.TO_BEST, text(facts.toBest().stream()));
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
                Tags.put(cut, Tags.PIECE, Integer.toString(number));
                Tags.put(cut, Tags.BEST, cut == best ? "yes" : "no");
            }
        }
    }

    static int piece(PathObject section) {
        return Tags.number(section, Tags.PIECE);
    }

    private static void realign(List<PathObject> cuts, PathObject best) {
        for (PathObject cut : cuts.stream().filter(each -> each != best).toList()) {
            Tags.put(cut, Tags.TO_BEST, between(cut, best).map(AffineTransformation::getMatrixEntries)
                    .map(m -> text(Stream.of(m[0], m[1], m[3], m[4], m[2], m[5]))).orElse(null));
        }
        Tags.put(best, Tags.TO_BEST, null);
    }

    private static Optional<AffineTransformation> toBest(PathObject cut) {
        if (Tags.is(cut, Tags.BEST)) {
            return Optional.of(new AffineTransformation());
        }
        // The user can edit metadata, and what is garbled is no fit.
        double[] m = Stream.of(cut.getMetadata().getOrDefault(Tags.TO_BEST, "").split(" ")).map(Doubles::tryParse)
                .filter(Objects::nonNull).mapToDouble(Double::doubleValue).filter(Double::isFinite).toArray();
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

    private static String text(Stream<Double> numbers) {
        return numbers.map(Object::toString).collect(Collectors.joining(" "));
    }
}
