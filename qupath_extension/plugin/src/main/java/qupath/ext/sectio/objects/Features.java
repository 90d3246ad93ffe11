package qupath.ext.sectio.objects;

import com.google.gson.JsonParser;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.sections.Tables;
import qupath.ext.sectio.client.sections.Tables.FocusRow;
import qupath.lib.images.ImageData;
import qupath.lib.io.GsonTools;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.TMACoreObject;

/** An image's classified annotations for an export, each cut to the area that was measured of it. */
public final class Features {
    private final Inventory inventory;
    private final PixelSize pixel;
    private final String caseId;
    private final SlideMeasures measures;
    private final Map<Integer, String> cases = new HashMap<>();
    private final List<PathObject> features = new ArrayList<>();
    private final List<FocusRow> foci = new ArrayList<>();
    private final Set<UUID> ids = new HashSet<>();

    /** Takes each section with its regions, then the marks, then the user's other annotations. */
    public Features(ImageData<?> imageData, String caseId) {
        this.caseId = caseId;
        measures = Measuring.update(imageData);
        pixel = Measuring.pixelSize(imageData);
        inventory = Inventory.of(imageData.getHierarchy());
        var rest = new LinkedHashSet<>(inventory.all());
        for (int index = 0; index < inventory.sections().size(); index++) {
            PathObject section = inventory.sections().get(index);
            Facts facts = measures.sections().get(index).facts();
            PathObject feature = add(section, inventory.outline(section), Tags.SECTION);
            feature.setPathClass(Annotations.pathClass(Table.TISSUE));
            feature.setName(facts.name().isEmpty() ? "Section " + Tags.number(section) : facts.name());
            Tags.set(feature, Tags.REVIEWED, facts.reviewed());
            // By position, as two cores can have one name.
            cases.put(Tags.number(section), inventory.cores.of(section).map(TMACoreObject::getCaseID).orElse(caseId));
            Tags.put(feature, Tags.CASE, cases.get(Tags.number(section)));
            rest.remove(section);
            new SectionMeasuring(section, inventory, pixel).pieces().forEach((region, piece) -> {
                addRegion(region, piece, Tags.number(section));
                rest.remove(region);
            });
        }
        for (PathObject mark : inventory.marks()) {
            String name = inventory.className(mark);
            add(mark, Annotations.geometry(mark), name.equals(Table.PEN) ? Tags.PEN : Tags.MARK)
                    .setPathClass(Annotations.pathClass(name));
            rest.remove(mark);
        }
        rest.stream().filter(other -> !Tags.isUntouched(other))
                .forEach(other -> add(other, Annotations.geometry(other), null));
        features.removeIf(feature -> feature.getPathClass() == null || feature.getROI().isEmpty());
    }

    /** Returns annotations.geojson: a flat FeatureCollection, one feature a line. */
    public String geoJson() {
        // Parsing drops the second "metadata" that QuPath writes.
        return features.stream().map(feature -> GsonTools.getInstance().toJson(feature, PathObject.class))
                .map(json -> JsonParser.parseString(json).toString())
                .collect(Collectors.joining(",\n", "{\"type\":\"FeatureCollection\",\"features\":[\n", "\n]}\n"));
    }

    public void addTo(Tables tables, String slideName) {
        tables.add(slideName, caseId, cases, measures, pixel, inventory.models(), foci);
    }

    private void addRegion(PathObject region, Geometry piece, int section) {
        PathObject feature = add(region, piece, Tags.REGION);
        Tags.put(feature, Tags.SECTION_NUMBER, section);
        Focus.of(region, inventory).ifPresent(focus -> {
            Coordinate point = focus.point();
            Tags.put(feature, Tags.KIND, Tags.FOCUS);
            Tags.put(feature, Tags.VERDICT, focus.verdict());
            Tags.put(feature, Tags.POINT, point.x + " " + point.y);
            var values = Map.of(Table.TUMOR_SCORE, focus.score(), Table.AREA, pixel.areaMm2(piece));
            foci.add(new FocusRow(
                    section, focus.number(), new Measures(values, Map.of(), null), point.x, point.y, focus.verdict()));
        });
    }

    private PathObject add(PathObject object, Geometry geometry, String kind) {
        PathObject feature = Annotations.create(
                Shapes.clean(geometry), object.getROI().getImagePlane(), object.getPathClass());
        if (ids.add(object.getID())) {
            feature.setID(object.getID());
        }
        feature.setName(object.getName());
        feature.getMetadata().putAll(object.getMetadata());
        feature.getMetadata().keySet().removeAll(Tags.INTERNAL);
        Tags.put(feature, Tags.KIND, kind);
        feature.getMeasurementList().putAll(object.getMeasurementList());
        feature.getMeasurementList().put(Table.label(Table.AREA), pixel.areaMm2(geometry));
        feature.getMeasurements().values().removeIf(value -> !Double.isFinite(value.doubleValue()));
        features.add(feature);
        return feature;
    }
}
