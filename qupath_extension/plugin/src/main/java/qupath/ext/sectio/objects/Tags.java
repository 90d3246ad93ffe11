package qupath.ext.sectio.objects;

import com.google.common.base.Splitter;
import com.google.common.collect.MapMaker;
import com.google.common.primitives.Doubles;
import com.google.gson.Gson;
import com.google.gson.JsonParseException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import qupath.ext.sectio.client.sections.PenMarks;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.geom.Point2;
import qupath.lib.objects.PathAnnotationObject;
import qupath.lib.objects.PathObject;
import qupath.lib.roi.interfaces.ROI;

/** The metadata that Sectio keeps on its objects, and what it tells about what the user has done to them since. */
public final class Tags {
    static final String PREFIX = "sectio.";
    /** What Sectio made the object as: one of the five below. */
    static final String KIND = "sectio.kind";
    static final String SECTION = "section";
    static final String REGION = "region";
    static final String FOCUS = "focus";
    static final String PEN = "pen";
    static final String MARK = "mark";

    static final String SECTION_NUMBER = "sectio.section";
    static final String FOCUS_NUMBER = "sectio.focus";
    static final String NOT_SCORED = "sectio.not_scored";
    static final String VERDICT = "sectio.verdict";
    /** A focus's most suspicious point, as "x y". */
    static final String POINT = "sectio.point";
    static final String MODEL = "sectio.model";
    static final String TUMOR_MODEL = "sectio.tumor_model";
    /** On a section whose scores come from regions that the user corrected. */
    static final String SCORED_FROM = "sectio.scored_from";
    static final String REVIEWED = "sectio.reviewed";
    static final String CORRECTED = "sectio.corrected";
    static final String CORE = "sectio.core";
    static final String CASE = "sectio.case";
    /** On a section: see {@link Cuts}. The last two say that the user decided. */
    static final String PIECE = "sectio.piece";
    static final String BEST = "sectio.best";
    static final String TO_BEST = "sectio.to_best";
    static final String USERS_PIECE = "sectio.users_piece";
    static final String USERS_BEST = "sectio.users_best";

    /** The object's checksum when Sectio made it; its class then; a focus's area then, in pixels. */
    static final String AS_MADE = "sectio.as_made";
    static final String MADE_AS = "sectio.class_as_made";
    static final String AREA_AS_MADE = "sectio.area_as_made";
    /** The checksum of an imported section when it was first measured. */
    static final String AS_IMPORTED = "sectio.as_imported";
    /** On a focus: see {@link Focus}. */
    static final String SCORE = "sectio.score";
    static final String LEFT_OUT = "sectio.left_out";
    /** On a section: see {@link Stored}, {@link SectionMeasuring} and {@link PenMarks}. */
    static final String CLASSES = "sectio.classes";
    static final String CUT_OFF = "sectio.cut_off";
    static final String MEASURED = "sectio.measured";
    static final String GROUND = "sectio.ground";
    static final String BARE = "sectio.bare_mm2";
    static final String PEN_DEPTH = "sectio.pen_depth";
    /** What an export leaves out. */
    static final Set<String> INTERNAL = Set.of(REVIEWED, AS_MADE, AS_IMPORTED, MADE_AS, AREA_AS_MADE, SCORE, LEFT_OUT,
            CLASSES, CUT_OFF, MEASURED, GROUND, BARE, PEN_DEPTH);

    /** On the root object: the version of all this, the server's flags, and the options of whole-slide runs. */
    static final String FORMAT = "sectio.format";
    static final String FLAGS = "sectio.flags";
    static final String OPTIONS = "sectio.options";
    static final String TUMOR_OPTIONS = "sectio.tumor_options";
    static final String GRID = "sectio.grid";
    static final String MICROARRAY = "sectio.microarray";
    static final String SLIDE_REVIEWED = "sectio.reviewed.slide";
    static final Set<String> OF_FORMAT_ONE = Set.of("sectio.most_suspicious", "sectio.regions", "sectio.pen");

    /** Who holds an area that several cover: the user's drawing, then corrections, then predictions; small first. */
    static final Comparator<PathObject> PRECEDENCE = Comparator.comparing(Tags::isSectios)
            .thenComparing(object -> !isRedrawn(object))
            .thenComparingDouble(object -> object.getROI().getArea()).thenComparing(PathObject::getID);

    static final Gson GSON = new Gson();
    private static final Pattern DEFAULT_NAME = Pattern.compile("(Section|Focus) \\d+");
    /** Outlines never change, and have up to millions of points. */
    private static final Map<ROI, byte[]> POINTS = new MapMaker().weakKeys().makeMap();

    private Tags() {
    }

    /** Returns whether Sectio made an object, whatever the user has done to it since. */
    public static boolean isSectios(PathObject object) {
        return object.isAnnotation() && has(object, KIND);
    }

    static boolean wasMadeAs(PathObject object, String kind) {
        return kind.equals(object.getMetadata().get(KIND));
    }

    /** Returns the class of mark that Sectio made an object as, or null. */
    static String markMadeAs(PathObject object) {
        return wasMadeAs(object, PEN) ? Table.PEN : wasMadeAs(object, MARK) ? classAsMade(object) : null;
    }

    /** Returns whether the user has changed the outline or the class, or has vouched for them. */
    static boolean isUsersWord(PathObject object) {
        return has(object, REVIEWED) || !checksum(List.of(object)).equals(object.getMetadata().get(AS_MADE))
                || Focus.CONFIRMED.equals(object.getMetadata().get(VERDICT));
    }

    /** Returns whether the outline, and not only the class, is the user's. It may then overlap Sectio's. */
    static boolean isRedrawn(PathObject object) {
        return !Long.toHexString(checksum(object, classAsMade(object))).equals(object.getMetadata().get(AS_MADE));
    }

    static String classAsMade(PathObject object) {
        return object.getMetadata().getOrDefault(MADE_AS, object.getClassification());
    }

    /** Returns whether replacing this object and its descendants would lose nothing of the user's. */
    static boolean isUntouched(PathObject object) {
        return isSectios(object) && !isUsersWord(object) && hasDefaultName(object)
                && !is(object, USERS_PIECE) && !is(object, USERS_BEST)
                && !object.isLocked() && object.getColor() == null
                && Objects.requireNonNullElse(((PathAnnotationObject) object).getDescription(), "").isEmpty()
                && object.getMetadata().keySet().stream().allMatch(key -> key.startsWith(PREFIX))
                && Stored.labels(object, Level.SECTION).containsAll(object.getMeasurementList().getNames())
                && Stream.of(object.getChildObjectsAsArray()).allMatch(Tags::isUntouched);
    }

    static boolean hasDefaultName(PathObject object) {
        return object.getName() == null || DEFAULT_NAME.matcher(object.getName()).matches()
                || object.getName().equals(object.getMetadata().get(CORE));
    }

    /** Returns a section's or a region's section number, or 0 if it has none. */
    public static int number(PathObject object) {
        return number(object, SECTION_NUMBER);
    }

    static int number(PathObject object, String key) {
        String number = object.getMetadata().getOrDefault(key, "");
        return number.matches("\\d{1,9}") ? Integer.parseInt(number) : 0;
    }

    static double decimal(PathObject object, String key, double otherwise) {
        return Arrays.stream(decimals(object, key)).findFirst().orElse(otherwise);
    }

    /** Returns numbers that are apart by spaces. The user can edit metadata, so what is garbled is left out. */
    static double[] decimals(PathObject object, String key) {
        return words(object, key).stream().map(Doubles::tryParse).filter(Objects::nonNull)
                .mapToDouble(Double::doubleValue).filter(Double::isFinite).toArray();
    }

    static List<String> words(PathObject object, String key) {
        return Splitter.on(' ').omitEmptyStrings().splitToList(object.getMetadata().getOrDefault(key, ""));
    }

    /** Reads a JSON list of names. One that is absent or garbled is empty. */
    public static List<String> names(String json) {
        try {
            return List.of(Objects.requireNonNullElse(GSON.fromJson(json, String[].class), new String[0]));
        } catch (JsonParseException e) {
            return List.of();
        }
    }

    /** Returns the different values that objects have for a key. */
    static List<String> values(List<PathObject> objects, String key) {
        return objects.stream().map(each -> each.getMetadata().get(key)).filter(Objects::nonNull).distinct().toList();
    }

    static boolean has(PathObject object, String key) {
        return object.getMetadata().containsKey(key);
    }

    /** Returns whether a section's scores were measured on class regions that the user corrected or reviewed. */
    public static boolean isScoredAsCorrected(PathObject section) {
        return has(section, SCORED_FROM);
    }

    static boolean is(PathObject object, String key) {
        return "yes".equals(object.getMetadata().get(key));
    }

    static void set(PathObject object, String key, boolean value) {
        put(object, key, value ? "yes" : null);
    }

    /** Sets a text or a number, or removes it if it is null or empty. */
    static void put(PathObject object, String key, Object value) {
        object.getMetadata().compute(key, (same, old) -> value == null || value.equals("") ? null : value.toString());
    }

    /** Covers identity, class and outline, in any order of the objects. Saving and Undo do not change it. */
    static String checksum(Collection<? extends PathObject> objects) {
        return Long.toHexString(objects.stream().mapToLong(each -> checksum(each, each.getClassification())).sum());
    }

    private static long checksum(PathObject object, String className) {
        var crc = new CRC32C();
        crc.update((object.getID() + " " + className).getBytes(StandardCharsets.UTF_8));
        crc.update(POINTS.computeIfAbsent(object.getROI(), Tags::points));
        return crc.getValue();
    }

    private static byte[] points(ROI roi) {
        List<Point2> points = roi.getAllPoints();
        var bytes = ByteBuffer.allocate(points.size() * 2 * Float.BYTES);
        points.forEach(point -> bytes.putFloat((float) point.getX()).putFloat((float) point.getY()));
        return bytes.array();
    }
}
