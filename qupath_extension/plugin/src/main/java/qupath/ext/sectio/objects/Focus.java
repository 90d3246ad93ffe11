package qupath.ext.sectio.objects;

import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.locationtech.jts.geom.Coordinate;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.Table;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/**
 * A tumor focus: one that Sectio drew, whatever class it now has, or Tumor that the user drew in a scored section.
 * Its score is also kept in its metadata, as QuPath clears the measurements of what is edited.
 *
 * @param number 0 until it has one
 * @param score the model's, or 1 for the user's own
 * @param verdict {@link #CONFIRMED}, {@link #REJECTED}, or null
 */
public record Focus(PathObject object, int number, double score, String verdict) {
    public static final String CONFIRMED = "confirmed";
    public static final String REJECTED = "rejected";
    /** The class of a rejected focus, until the user says what it is. */
    public static final String OTHER = "Other";

    /** Returns an image's foci by number, rejected ones too, but none that lies wholly outside usable tissue. */
    public static List<Focus> all(Inventory inventory) {
        return inventory.regions().stream()
                .filter(region -> !Tags.has(region, Tags.LEFT_OUT))
                .flatMap(region -> of(region, inventory).stream())
                .filter(focus -> inventory.sectionOf(focus.object).filter(Stored::isScored).isPresent())
                .sorted(Comparator.comparingInt(focus -> focus.number == 0 ? Integer.MAX_VALUE : focus.number))
                .toList();
    }

    /** Returns the strongest focus that is not rejected. */
    public static Optional<Focus> mostSuspicious(List<Focus> foci) {
        return foci.stream().filter(focus -> !focus.isRejected()).max(Comparator.comparingDouble(Focus::score));
    }

    /** Gives a focus a class, and with it a verdict: confirmed for Tumor, rejected for any other, and none for null. */
    public static void judge(ImageData<?> imageData, PathObject object, String verdictsClass) {
        synchronized (imageData.getHierarchy()) {
            Measuring.updateIfSegmented(imageData);
            Inventory inventory = Inventory.of(imageData.getHierarchy());
            if (all(inventory).stream().noneMatch(focus -> focus.object == object)) {
                throw new SectioException("Select a tumor focus first.");
            }
            String className = Objects.requireNonNullElse(verdictsClass, Table.TUMOR);
            if (!inventory.className(object).equals(className)) {
                object.setPathClass(Annotations.pathClass(className));
            }
            Tags.put(object, Tags.VERDICT, Table.TUMOR.equals(verdictsClass) ? CONFIRMED : null);
            Measuring.update(imageData);
            imageData.getHierarchy().fireObjectClassificationsChangedEvent(Focus.class, List.of(object));
        }
    }

    public boolean isRejected() {
        return REJECTED.equals(verdict);
    }

    /** Returns where to look first: the model's most suspicious point, while the outline still holds it. */
    public Coordinate point() {
        double[] point = Tags.decimals(object, Tags.POINT);
        return point.length == 2 && (!Tags.isRedrawn(object) || object.getROI().contains(point[0], point[1]))
                ? new Coordinate(point[0], point[1]) : Annotations.geometry(object).getInteriorPoint().getCoordinate();
    }

    static Optional<Focus> of(PathObject object, Inventory inventory) {
        boolean isTumor = inventory.className(object).equals(Table.TUMOR);
        int number = Tags.number(object, Tags.FOCUS_NUMBER);
        if (!Tags.wasMadeAs(object, Tags.FOCUS)) {
            return Optional.of(new Focus(object, number, 1, CONFIRMED)).filter(own -> isTumor);
        }
        double score =
                Tags.decimal(object, Tags.SCORE, object.getMeasurementList().get(Table.label(Table.TUMOR_SCORE)));
        String verdict = !isTumor ? REJECTED : CONFIRMED.equals(object.getMetadata().get(Tags.VERDICT)) ? CONFIRMED
                : null;
        return Optional.of(new Focus(object, number, score, verdict)).filter(focus -> !Double.isNaN(score));
    }

    /** Writes the score and the verdict on the object, where QuPath's tables show them. */
    void show() {
        object.getMeasurementList().put(Table.label(Table.TUMOR_SCORE), score);
        if (Tags.wasMadeAs(object, Tags.FOCUS)) {
            Tags.put(object, Tags.SCORE, score);
            Tags.put(object, Tags.VERDICT, verdict);
        }
    }
}
