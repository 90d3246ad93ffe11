package qupath.ext.sectio.objects;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.geom.Point2;
import qupath.lib.objects.PathAnnotationObject;
import qupath.lib.objects.PathObject;

/** The metadata that Sectio keeps on its objects, and what it tells about what the user has done to them since. */
public final class Tags {
    static final String PREFIX = "sectio.";
    /** On the root object: the version of all this, for later releases to read. */
    static final String FORMAT = "sectio.format";
    static final String MODEL = "sectio.model";
    static final String TUMOR_MODEL = "sectio.tumor_model";
    /** Left, top, right and bottom of the largest tumor focus. */
    static final String MOST_SUSPICIOUS = "sectio.most_suspicious";
    /** On a section whose scores come from regions that the user corrected. */
    static final String SCORED_FROM = "sectio.scored_from";
    static final String REVIEWED = "sectio.reviewed";
    /** The object's checksum when Sectio made it. */
    static final String AS_MADE = "sectio.as_made";
    /** On a section: the checksum of its class regions when it was scored. */
    static final String REGIONS = "sectio.regions";
    /** On the root object: the checksum of the pen marks when the sections were measured. */
    static final String PEN = "sectio.pen";
    /** On a section: see {@link PenMarks}. */
    static final String PEN_DEPTH = "sectio.pen_depth";
    /** On the root object: the options of the last whole-slide run. */
    static final String OPTIONS = "sectio.options";

    private static final Pattern DEFAULT_NAME = Pattern.compile("Section \\d+");

    private Tags() {
    }

    static boolean isSectios(PathObject object) {
        return object.isAnnotation() && object.getMetadata().containsKey(Vocabulary.KIND_KEY);
    }

    static boolean wasMadeAs(PathObject object, String kind) {
        return kind.equals(object.getMetadata().get(Vocabulary.KIND_KEY));
    }

    /** Returns whether the user has changed the outline or the class, or has vouched for them. */
    static boolean isUsersWord(PathObject object) {
        return object.getMetadata().containsKey(REVIEWED) || isReshaped(object);
    }

    static boolean isReshaped(PathObject object) {
        return !checksum(List.of(object)).equals(object.getMetadata().get(AS_MADE));
    }

    /** Returns whether replacing this object and its descendants would lose nothing of the user's. */
    static boolean isUntouched(PathObject object) {
        return isSectios(object) && !isUsersWord(object) && hasDefaultName(object)
                && !object.isLocked() && object.getColor() == null
                && Objects.requireNonNullElse(((PathAnnotationObject) object).getDescription(), "").isEmpty()
                && object.getMetadata().keySet().stream().allMatch(key -> key.startsWith(PREFIX))
                && object.getMeasurementList().getNames().stream().allMatch(Vocabulary::isMeasurement)
                && Stream.of(object.getChildObjectsAsArray()).allMatch(Tags::isUntouched);
    }

    static boolean hasDefaultName(PathObject object) {
        return object.getName() == null || DEFAULT_NAME.matcher(object.getName()).matches();
    }

    /** Returns a section's or a region's section number, or 0 if it has none. */
    public static int number(PathObject object) {
        String number = object.getMetadata().getOrDefault(Vocabulary.SECTION_KEY, "");
        return number.matches("\\d{1,9}") ? Integer.parseInt(number) : 0;
    }

    /** Returns whether a section's scores were measured on class regions that the user corrected or reviewed. */
    public static boolean isScoredAsCorrected(PathObject section) {
        return section.getMetadata().containsKey(SCORED_FROM);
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
        long sum = 0;
        for (PathObject object : objects) {
            var crc = new CRC32C();
            crc.update((object.getID() + " " + object.getClassification()).getBytes(StandardCharsets.UTF_8));
            List<Point2> points = object.getROI().getAllPoints();
            var bytes = ByteBuffer.allocate(points.size() * 2 * Float.BYTES);
            points.forEach(point -> bytes.putFloat((float) point.getX()).putFloat((float) point.getY()));
            crc.update(bytes.array());
            sum += crc.getValue();
        }
        return Long.toHexString(sum);
    }
}
