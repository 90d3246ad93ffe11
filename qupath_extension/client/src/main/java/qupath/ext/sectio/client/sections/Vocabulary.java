package qupath.ext.sectio.client.sections;

import java.util.List;

/** The class, measurement and metadata names that the command line's GeoJSON and QuPath's objects share. */
public final class Vocabulary {
    public static final String TISSUE = "Tissue";
    public static final String PEN = "Pen*";
    public static final String TUMOR = "Tumor";

    public static final String AREA = "Area mm^2";
    public static final String FRAGMENTS = "Fragments";
    public static final String PEN_AREA = "Pen area mm^2";
    public static final String TUMOR_SCORE = "Tumor score";
    public static final String TUMOR_STROMA_RATIO = "Tumor-stroma ratio";
    public static final String LARGEST_FOCUS = "Largest tumor focus mm^2";
    static final String CLASS_AREA_SUFFIX = " area mm^2";

    /** Its value is "section", "pen" or "region". */
    public static final String KIND_KEY = "sectio.kind";
    public static final String SECTION_KEY = "sectio.section";
    public static final String NOT_SCORED_KEY = "sectio.not_scored";

    private Vocabulary() {
    }

    /** Returns whether Sectio writes a measurement of this name. */
    public static boolean isMeasurement(String name) {
        return List.of(AREA, FRAGMENTS, PEN_AREA).contains(name) || isTumorMeasurement(name);
    }

    /** Returns whether tumor scoring writes a measurement of this name. */
    public static boolean isTumorMeasurement(String name) {
        return List.of(TUMOR_SCORE, TUMOR_STROMA_RATIO, LARGEST_FOCUS).contains(name) || isClassArea(name);
    }

    static boolean isClassArea(String name) {
        // QuPath's pixel classifiers name theirs "Classifier: Tumor area ...".
        return name.endsWith(CLASS_AREA_SUFFIX) && !name.equals(PEN_AREA) && !name.contains(": ");
    }
}
