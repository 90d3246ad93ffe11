package qupath.ext.sectio.objects;

import com.google.common.collect.MapMaker;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import qupath.ext.sectio.client.Model;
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

    private static final Pattern DEFAULT_NAME = Pattern.compile("(Section|Focus) \\d+");
    /** Outlines never change, and have up to millions of points. */
    private static final Map<ROI, byte[]> POINTS = new MapMaker().weakKeys().makeMap();

    private Tags() {
    }

    /** Returns whether Sectio made an object, whatever the user has done to it since. */
    public static boolean isSectios(PathObject object) {
        return object.isAnnotation() && object.getMetadata().containsKey(KIND);
    }

    static boolean wasMadeAs(PathObject object, String kind) {
        return kind.equals(object.getMetadata().get(KIND));
    }

    /** Returns the class of mark that Sectio made an object as, or null. */
    static String markMadeAs(PathObject object) {
        return wasMadeAs(object, PEN) ? Table.PEN
                : wasMadeAs(object, MARK) ? object.getMetadata().getOrDefault(MADE_AS, object.getClassification())
                        : null;
    }

    /** Returns whether the user has changed the outline or the class, or has vouched for them. */
    static boolean isUsersWord(PathObject object) {
        return object.getMetadata().containsKey(REVIEWED) || isReshaped(object)
                || Focus.CONFIRMED.equals(object.getMetadata().get(VERDICT));
    }

    static boolean isReshaped(PathObject object) {
        return !checksum(List.of(object)).equals(object.getMetadata().get(AS_MADE));
    }

    /** Returns whether the outline, and not only the class, is the user's. It may then overlap Sectio's. */
    static boolean isRedrawn(PathObject object) {
        return !Long.toHexString(
                checksum(object, object.getMetadata().getOrDefault(MADE_AS, object.getClassification())))
                .equals(object.getMetadata().get(AS_MADE));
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
        return object.getMetadata().containsKey(key) ? Double.parseDouble(object.getMetadata().get(key)) : otherwise;
    }

    /** Returns whether a section's scores were measured on class regions that the user corrected or reviewed. */
    public static boolean isScoredAsCorrected(PathObject section) {
        return section.getMetadata().containsKey(SCORED_FROM);
    }

    static boolean is(PathObject object, String key) {
        return "yes".equals(object.getMetadata().get(key));
    }

    static void set(PathObject object, String key, boolean value) {
        put(object, key, value ? "yes" : null);
    }

    /** Sets a value, or removes it if it is null or empty. */
    static void put(PathObject object, String key, String value) {
        if (value == null || value.isEmpty()) {
            object.getMetadata().remove(key);
        } else {
            object.getMetadata().put(key, value);
        }
    }

    static String describe(Model model) {
        return model.name() + " (" + model.sha256().substring(0, Math.min(12, model.sha256().length())) + ")";
    }

    /** Covers identity, class and outline, in any order of the objects. Saving and Undo do not change it. */
    static String checksum(Collection<PathObject> objects) {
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
