package qupath.ext.sectio.client.rpc;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Outline;
import qupath.ext.sectio.client.Section;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.wire.Measurement;
import qupath.ext.sectio.client.wire.SlideObject;
import qupath.ext.sectio.client.wire.Summary;

/** Gathers a slide's objects as they arrive, and gives them up only when the summary shows that all are in. */
final class ResultAssembler {

    private final WkbChunks chunks = new WkbChunks();
    private final List<Section> sections = new ArrayList<>();
    private final List<Outline> pen = new ArrayList<>();
    private final Map<Integer, List<Outline>> regionsBySection = new HashMap<>();
    private int count;

    void add(SlideObject object) {
        chunks.join(object.getGeometry()).ifPresent(geometry -> addWhole(object, geometry));
    }

    SlideResult finish(Summary summary) {
        if (count != summary.getObjectCount()) {
            throw Statuses.malformed(count + " of " + summary.getObjectCount() + " objects arrived");
        }
        return new SlideResult(
                Collections.unmodifiableList(sections),
                Collections.unmodifiableList(pen),
                summary.getModelsList().stream().map(Messages::read).toList(),
                byName(summary.getMeasurementsList()),
                Messages.read(summary.getSuspicion()),
                summary.getDroppedSections(),
                summary.getUncertainFraction(),
                List.copyOf(summary.getNoticesList()));
    }

    private void addWhole(SlideObject object, Geometry geometry) {
        count++;
        var outline = new Outline(
                geometry, object.getClassName(), object.getColor(), byName(object.getMeasurementsList()));
        switch (object.getKind()) {
            case KIND_SECTION -> addSection(object, outline);
            case KIND_PEN -> pen.add(outline);
            case KIND_REGION -> Optional.ofNullable(regionsBySection.get(object.getSection()))
                    .orElseThrow(() -> Statuses.malformed("a tissue class belongs to no section")).add(outline);
            default -> throw Statuses.malformed("an object is of an unknown kind");
        }
    }

    private void addSection(SlideObject object, Outline outline) {
        var regions = new ArrayList<Outline>();
        regionsBySection.put(object.getSection(), regions);
        Optional<String> fixedId = Optional.of(object.getFixedId()).filter(id -> !id.isEmpty());
        sections.add(new Section(object.getSection(), outline, fixedId,
                Collections.unmodifiableList(regions), Messages.read(object.getSuspicion())));
    }

    private static Map<String, Double> byName(List<Measurement> measurements) {
        var values = new LinkedHashMap<String, Double>();
        measurements.forEach(measurement -> values.put(measurement.getName(), measurement.getValue()));
        return Collections.unmodifiableMap(values);
    }
}
