package qupath.ext.sectio.objects;

import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.PixelCalibration;
import qupath.lib.objects.PathObject;

/** Makes an image's numbers follow its annotations as they now stand: what is drawn is what is measured. */
public final class Measuring {
    static final String MIXED_MODELS = "The sections were scored by different models. Segment again.";

    private final PathObject root;
    private final Inventory inventory;
    private final PixelSize pixel;
    private final Cores cores;

    private Measuring(ImageData<?> imageData) {
        inventory = Inventory.of(imageData.getHierarchy());
        pixel = pixelSize(imageData);
        root = inventory.root;
        cores = inventory.cores;
    }

    /** Updates what is out of date, and returns the numbers. It fires no event, so it adds no step to Undo. */
    public static SlideMeasures update(ImageData<?> imageData) {
        synchronized (imageData.getHierarchy()) {
            SlideMeasures measures = new Measuring(imageData).update();
            Annotations.keepOutOfSections(imageData.getHierarchy());
            return measures;
        }
    }

    /** Does the same, but only in an image that Sectio has worked on and that has a pixel size. */
    static Optional<SlideMeasures> updateIfSegmented(ImageData<?> imageData) {
        return Optional.of(imageData).filter(image -> Inventory.of(image.getHierarchy()).isSegmented()
                && image.getServerMetadata().getPixelCalibration().hasPixelSizeMicrons()).map(Measuring::update);
    }

    /** Returns the size of a pixel, and refuses an image that has none. */
    public static PixelSize pixelSize(ImageData<?> imageData) {
        PixelCalibration calibration = imageData.getServerMetadata().getPixelCalibration();
        if (!calibration.hasPixelSizeMicrons()) {
            throw new SectioException("This image has no pixel size. In the Image tab, "
                    + "double-click 'Pixel width' and enter it in µm. In a script, call setPixelSizeMicrons.");
        }
        return new PixelSize(calibration.getPixelWidthMicrons(), calibration.getPixelHeightMicrons());
    }

    private SlideMeasures update() {
        Stored.adopt(inventory);
        Numbering.fillInSections(inventory);
        List<PathObject> objects = inventory.sections().stream().sorted(Comparator.comparingInt(Tags::number)).toList();
        var measured = new HashMap<PathObject, Measures>();
        for (PathObject section : objects) {
            measured.put(section, new SectionMeasuring(section, inventory, pixel).update());
            Cores.setName(section, cores.exist() ? cores.nameOf(section) : Cores.name(section));
        }
        boolean isArray = cores.exist() || Tags.is(root, Tags.MICROARRAY) || !Tags.values(objects, Tags.CORE).isEmpty();
        Cuts.settle(objects, section -> measured.get(section).values().get(Table.USABLE_AREA), isArray);
        List<SlideMeasures.Section> sections = objects.stream()
                .map(each -> new SlideMeasures.Section(Tags.number(each), facts(each), measured.get(each))).toList();
        cores.measure(sections, objects);

        List<Focus> foci = Focus.all(inventory);
        Numbering.fillInFoci(inventory, foci);
        Stream.concat(Stream.concat(inventory.marks().stream(), inventory.regions().stream()).filter(Tags::isSectios),
                foci.stream().map(Focus::object))
                .forEach(object -> object.getMeasurementList().put(Table.label(Table.AREA), areaMm2(object)));
        foci.forEach(Focus::show);

        SlideMeasures measures = SlideMeasures.of(sections, slidesOwn(sections, isArray), Tags.words(root, Tags.FLAGS),
                isArray, Provenance.keepsPen(root));
        Stored.write(root, Level.SLIDE, measures.total());
        return measures;
    }

    private Facts facts(PathObject section) {
        if (Tags.isSectios(section) && !Tags.has(section, Tags.AS_MADE)) {
            // An import says itself whether it was corrected, until it is edited here.
            String checksum = Tags.checksum(List.of(section));
            if (!section.getMetadata().computeIfAbsent(Tags.AS_IMPORTED, key -> checksum).equals(checksum)) {
                Tags.set(section, Tags.CORRECTED, true);
            }
        } else {
            Tags.set(section, Tags.CORRECTED, Tags.isRedrawn(section));
        }
        return new Facts(Tags.hasDefaultName(section) ? "" : section.getName(), Cuts.piece(section),
                Tags.is(section, Tags.BEST), List.of(), Cores.name(section), Tags.is(section, Tags.CORRECTED),
                Tags.has(section, Tags.REVIEWED) || Tags.is(root, Tags.SLIDE_REVIEWED));
    }

    private Measures slidesOwn(List<SlideMeasures.Section> sections, boolean isArray) {
        var values = new HashMap<>(Stored.read(root, Level.SLIDE).values());
        // What no section has is the server's word on the slide, and stays.
        values.keySet().removeIf(key -> Table.measurement(key).from() != null
                || Table.measurements(Level.SECTION).contains(Table.measurement(key)));
        values.put(Table.PEN_AREA, markAreaMm2(Table.PEN));
        var areas = new LinkedHashMap<String, Double>();
        Stream.concat(sections.stream().flatMap(section -> section.measures().areas().keySet().stream()),
                inventory.marks().stream().map(inventory::className))
                .filter(name -> Table.isMark(name) && !name.equals(Table.PEN))
                .forEach(name -> areas.computeIfAbsent(name, this::markAreaMm2));
        return new Measures(values, areas, isArray ? null : objection(sections).orElse(null));
    }

    /** A slide must not pass for benign while part of it waits for a score. */
    private Optional<String> objection(List<SlideMeasures.Section> sections) {
        if (sections.stream().allMatch(section -> section.tumor().isEmpty())) {
            return Optional.empty();
        }
        if (Tags.values(inventory.sections(), Tags.TUMOR_MODEL).size() > 1) {
            return Optional.of(MIXED_MODELS);
        }
        return sections.stream().filter(SectionMeasuring::awaitsScore).findFirst()
                .map(section -> "Section " + section.number() + " has tissue that was not scored. Segment again.");
    }

    private double markAreaMm2(String className) {
        List<PathObject> marks = inventory.marks(className);
        return marks.size() == 1 ? areaMm2(marks.getFirst()) : pixel.areaMm2(Annotations.union(marks));
    }

    private double areaMm2(PathObject object) {
        return pixel.toMm2(object.getROI().getArea());
    }
}
