package qupath.ext.sectio.client.sections;

import com.google.common.collect.Iterables;
import com.google.gson.FieldNamingPolicy;
import com.google.gson.GsonBuilder;
import java.util.List;
import java.util.Locale;
import qupath.ext.sectio.client.Jar;

/** The classes, measurements and flags that users see. The build copies table.json from Python's package. */
public final class Table {
    public static final String TISSUE = "Tissue";
    public static final String PEN = "Pen*";
    public static final String BLUR = "Blur*";
    public static final String IGNORE = "Ignore*";
    public static final String TUMOR = "Tumor";

    public static final String AREA = "area_mm2";
    public static final String FRAGMENTS = "fragments";
    public static final String PEN_AREA = "pen_area_mm2";
    public static final String USABLE_AREA = "usable_area_mm2";
    public static final String TUMOR_SCORE = "tumor_score";
    public static final String TUMOR_FRACTION = "tumor_fraction";
    public static final String LARGEST_FOCUS = "largest_focus_mm2";
    public static final String CUT_OFF = "cut_off";

    private static final Content CONTENT = new GsonBuilder()
            .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES).create()
            .fromJson(Jar.text(Table.class, "table.json"), Content.class);

    /** What has measurements. */
    public enum Level {
        SLIDE, SECTION, FOCUS
    }

    /**
     * One kind of number.
     *
     * @param summary how sections make up a slide: "sum" or "max" of the measurement {@code from}, or else of this
     *        one; or "share", the area of the class {@code part} over that of the classes {@code whole}
     * @param tumor whether it exists only with tumor scoring
     * @param bestOnly whether it sums up only the best cut of each piece
     * @param needsCutOff whether it exists only if the tumor score reaches the cut-off
     */
    public record Measurement(String key, String label, String column, List<String> of, String summary, String from,
            boolean tumor, String part, List<String> whole, boolean needsCutOff, boolean bestOnly) {

        boolean isOf(Level level) {
            return of.contains(level.name().toLowerCase(Locale.ROOT));
        }
    }

    /** A reason to look at a slide. Those that follow from an area have the least area and share that raise them. */
    public record Flag(String key, String label, String text, double mm2, double share) {
    }

    private record ClassEntry(String name, String role, int[] color) {
    }

    private record Content(List<ClassEntry> classes, int[] otherColor, Measurement classArea,
            List<Measurement> measurements, List<Flag> flags) {
    }

    private Table() {
    }

    /** Returns the listed marks and tissue classes. A model may have others. */
    public static List<String> classes() {
        return CONTENT.classes.stream().filter(each -> !each.role.equals("section")).map(ClassEntry::name).toList();
    }

    /** Returns whether a class of Sectio's is a mark, and so not usable tissue. */
    public static boolean isMark(String className) {
        return className.endsWith("*");
    }

    /** Returns a class's colour, as 0xRRGGBB. */
    public static int color(String className) {
        int[] rgb = CONTENT.classes.stream().filter(each -> each.name.equals(className)).findFirst()
                .map(ClassEntry::color).orElse(CONTENT.otherColor);
        return rgb[0] << 16 | rgb[1] << 8 | rgb[2];
    }

    public static List<Measurement> measurements(Level level) {
        return CONTENT.measurements.stream().filter(each -> each.isOf(level)).toList();
    }

    public static Measurement measurement(String key) {
        return CONTENT.measurements.stream().filter(each -> each.key.equals(key)).findFirst().orElseThrow();
    }

    public static String label(String key) {
        return measurement(key).label;
    }

    /** Returns the label of any class's area, listed or not: "Blur area mm^2" for Blur*. */
    public static String areaLabel(String className) {
        return CONTENT.classArea.label.replace("{}", className.replaceAll("\\*+$", ""));
    }

    static String areaColumn(String className) {
        return CONTENT.classArea.column.replace(
                "{}", className.replaceAll("\\*+$", "").toLowerCase(Locale.ROOT).replace(' ', '_'));
    }

    /** Returns the flags, the most urgent first. */
    static List<Flag> flags() {
        return CONTENT.flags;
    }

    /** Returns a flag. One that only a newer server knows is shown by its key. */
    public static Flag flag(String key) {
        return Iterables.find(CONTENT.flags, each -> each.key.equals(key), new Flag(key, key, key, 0, 0));
    }
}
