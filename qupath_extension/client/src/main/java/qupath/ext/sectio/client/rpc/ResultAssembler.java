package qupath.ext.sectio.client.rpc;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.SlideResult.Focus;
import qupath.ext.sectio.client.SlideResult.Section;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.wire.Measurements;
import qupath.ext.sectio.client.wire.SlideObject;
import qupath.ext.sectio.client.wire.Summary;

/** Gathers a slide's objects as they arrive, and gives them up only when the summary shows that all are in. */
final class ResultAssembler {
    private final WkbChunks chunks = new WkbChunks();
    private final List<Section> sections = new ArrayList<>();
    private final Map<String, Geometry> marks = new LinkedHashMap<>();
    private int count;

    void add(SlideObject object) {
        chunks.join(object.getGeometry()).ifPresent(geometry -> addWhole(object, geometry));
    }

    SlideResult finish(Summary summary) {
        if (count != summary.getObjectCount()) {
            throw Statuses.malformed(count + " of " + summary.getObjectCount() + " objects arrived");
        }
        return new SlideResult(sections, marks, summary.getModelsList().stream().map(Messages::read).toList(),
                read(summary.getMeasurements()), List.copyOf(summary.getFlagsList()), summary.getDroppedSections(),
                List.copyOf(summary.getNoticesList()));
    }

    private void addWhole(SlideObject object, Geometry geometry) {
        count++;
        Measures measures = read(object.getMeasurements());
        switch (object.getKind()) {
            case KIND_SECTION -> sections.add(new Section(object.getNumber(), geometry,
                    Optional.of(object.getFixedId()).filter(id -> !id.isEmpty()), measures,
                    new LinkedHashMap<>(), new ArrayList<>()));
            case KIND_MARK -> marks.put(object.getClassName(), geometry);
            case KIND_REGION -> lastSection().regions().put(object.getClassName(), geometry);
            case KIND_FOCUS -> lastSection().foci().add(
                    new Focus(object.getNumber(), geometry, measures, object.getX(), object.getY()));
            default -> throw Statuses.malformed("an object is of an unknown kind");
        }
    }

    private Section lastSection() {
        if (sections.isEmpty()) {
            throw Statuses.malformed("a tissue class belongs to no section");
        }
        return sections.getLast();
    }

    private static Measures read(Measurements message) {
        var areas = new LinkedHashMap<String, Double>();
        message.getAreasList().forEach(area -> areas.put(area.getClassName(), area.getMm2()));
        return new Measures(message.getValuesMap(), areas, message.hasNotScored() ? message.getNotScored() : null);
    }
}
