package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.sections.PenMarks;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.SectionMeasures;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.PixelCalibration;
import qupath.lib.objects.PathObject;

/** Makes numbers follow the annotations as they now stand, and takes away the scores that no longer hold. */
public final class Measuring {
    static final String CORRECTED = "A corrected section has not been scored. Segment again to score it.";
    private static final String REGIONS_DELETED = "The class regions were deleted. Segment again to score it.";
    private static final String MIXED_MODELS = "The sections were scored by different models. Segment again.";
    /** Imported measurements are 32-bit floats. */
    private static final double AREA_TOLERANCE = 1e-4;

    private final PathObject root;
    private final Inventory inventory;
    private final PixelSize pixel;
    private PenMarks penMarks;

    private Measuring(ImageData<BufferedImage> imageData) {
        root = imageData.getHierarchy().getRootObject();
        inventory = Inventory.of(imageData.getHierarchy());
        pixel = pixelSize(imageData);
    }

    /** Updates what is out of date, and returns the numbers. It fires no event, so it adds no step to Undo. */
    public static SlideMeasures update(ImageData<BufferedImage> imageData) {
        synchronized (imageData.getHierarchy()) {
            return new Measuring(imageData).update();
        }
    }

    /** Returns whether Sectio has worked on this image, and it has a pixel size. */
    public static boolean isMeasurable(ImageData<BufferedImage> imageData) {
        return Inventory.isSegmented(imageData.getHierarchy())
                && imageData.getServerMetadata().getPixelCalibration().hasPixelSizeMicrons();
    }

    /** Returns the size of a pixel, and refuses an image that has none. */
    public static PixelSize pixelSize(ImageData<BufferedImage> imageData) {
        PixelCalibration calibration = imageData.getServerMetadata().getPixelCalibration();
        if (!calibration.hasPixelSizeMicrons()) {
            throw new SectioException(Kind.INVALID_INPUT, "This image has no pixel size. In the Image tab, "
                    + "double-click 'Pixel width' and enter it in µm. In a script, call setPixelSizeMicrons.");
        }
        return new PixelSize(calibration.getPixelWidthMicrons(), calibration.getPixelHeightMicrons());
    }

    private SlideMeasures update() {
        Numbering.fillIn(inventory);
        String pen = Tags.checksum(inventory.pen());
        boolean penChanged = !pen.equals(root.getMetadata().getOrDefault(Tags.PEN, pen));
        for (PathObject section : inventory.sections()) {
            measure(section, penChanged);
            followRegions(section);
        }
        inventory.setAside().forEach(former -> Scores.write(former, Optional.empty()));
        Stream.concat(inventory.pen().stream(), inventory.regions().stream())
                .forEach(object -> object.getMeasurementList().put(Vocabulary.AREA, areaMm2(object)));
        Tags.put(root, Tags.PEN, pen);
        Tags.put(root, Tags.FORMAT, "1");
        Optional<TumorScores> tumor = slideScores();
        if (tumor.isPresent() || root.getMetadata().containsKey(Tags.TUMOR_MODEL)) {
            Scores.write(root, tumor);
        }
        double penMm2 = inventory.pen().size() == 1
                ? areaMm2(inventory.pen().getFirst()) : pixel.areaMm2(Annotations.union(inventory.pen()));
        return new SlideMeasures(inventory.sections().stream().map(Measuring::read)
                .sorted(Comparator.comparingInt(SectionMeasures::number)).toList(), penMm2, tumor);
    }

    private void measure(PathObject section, boolean penChanged) {
        var measurements = section.getMeasurementList();
        double area = areaMm2(section);
        // QuPath clears an object's measurements when its outline is edited.
        boolean isCurrent = Math.abs(measurements.get(Vocabulary.AREA) - area) <= AREA_TOLERANCE * area
                && measurements.containsKey(Vocabulary.FRAGMENTS) && measurements.containsKey(Vocabulary.PEN_AREA);
        if (isCurrent && measurements.get(Vocabulary.PEN_AREA) > 0
                && !section.getMetadata().containsKey(Tags.PEN_DEPTH)) {
            double depth = penMarks().depth(Annotations.geometry(section), measurements.get(Vocabulary.PEN_AREA));
            Tags.put(section, Tags.PEN_DEPTH, Double.toString(depth));
        }
        if (isCurrent && !penChanged) {
            return;
        }
        Geometry outline = Annotations.geometry(section);
        if (!isCurrent) {
            boolean wasScored = section.getMetadata().containsKey(Tags.TUMOR_MODEL) || Scores.read(section).isPresent();
            Scores.write(section, Optional.of(TumorScores.refused(CORRECTED)).filter(refusal -> wasScored));
            measurements.put(Vocabulary.AREA, area);
            measurements.put(Vocabulary.FRAGMENTS, penMarks().fragments(outline));
        }
        double depth = Double.parseDouble(section.getMetadata().getOrDefault(Tags.PEN_DEPTH, "0"));
        measurements.put(Vocabulary.PEN_AREA, penMarks().areaMm2(outline, depth));
    }

    private void followRegions(PathObject section) {
        Optional<TumorScores> scores = Scores.read(section).filter(found -> !found.classAreasMm2().isEmpty());
        if (scores.isEmpty()) {
            return;
        }
        List<PathObject> regions = inventory.regionsOf(section);
        String checksum = Tags.checksum(regions);
        String before = section.getMetadata().put(Tags.REGIONS, checksum);
        if (before == null || before.equals(checksum)) {
            return;
        }
        if (regions.isEmpty()) {
            Scores.write(section, Optional.of(TumorScores.refused(REGIONS_DELETED)));
            return;
        }
        Geometry outline = Annotations.geometry(section);
        Map<String, Geometry> classes = ClassAreas.of(regions);
        classes.replaceAll((name, region) -> Shapes.intersection(region, outline));
        Scores.write(section, scores.map(found -> found.remeasured(classes, pixel)));
        Tags.put(section, Tags.SCORED_FROM, "corrected regions");
    }

    private Optional<TumorScores> slideScores() {
        List<PathObject> sections = inventory.sections();
        if (sections.stream().allMatch(section -> Scores.read(section).isEmpty())) {
            return Optional.empty();
        }
        if (sections.stream().map(section -> section.getMetadata().get(Tags.TUMOR_MODEL))
                .filter(Objects::nonNull).distinct().count() > 1) {
            return Optional.of(TumorScores.refused(MIXED_MODELS));
        }
        return Optional.of(TumorScores.total(sections.stream().map(section -> Scores.read(section).orElseGet(() ->
                TumorScores.refused("Section " + Tags.number(section) + " has not been scored. Segment again.")))
                .toList()));
    }

    private static SectionMeasures read(PathObject section) {
        var measurements = section.getMeasurementList();
        return new SectionMeasures(Tags.number(section), measurements.get(Vocabulary.AREA),
                (int) measurements.get(Vocabulary.FRAGMENTS), measurements.get(Vocabulary.PEN_AREA),
                Scores.read(section));
    }

    private double areaMm2(PathObject object) {
        return pixel.toMm2(object.getROI().getArea());
    }

    private PenMarks penMarks() {
        if (penMarks == null) {
            penMarks = new PenMarks(Annotations.union(inventory.pen()), pixel);
        }
        return penMarks;
    }
}
