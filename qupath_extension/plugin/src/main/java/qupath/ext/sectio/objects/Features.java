package qupath.ext.sectio.objects;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Outline;
import qupath.ext.sectio.client.sections.GeoJson;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;

/** An image's classified annotations as they now stand, for annotations.geojson. */
public final class Features {
    private static final Set<String> INTERNAL =
            Set.of(Tags.AS_MADE, Tags.REGIONS, Tags.PEN_DEPTH, Tags.REVIEWED, Tags.MOST_SUSPICIOUS);

    private Features() {
    }

    /** Returns each section with its class regions, clipped to it, then pen, then the user's other annotations. */
    public static List<GeoJson.Feature> of(ImageData<BufferedImage> imageData) {
        PixelSize pixel = Measuring.pixelSize(imageData);
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        var features = new ArrayList<GeoJson.Feature>();
        var unplaced = new ArrayList<>(inventory.regions());
        for (PathObject section : inventory.sections()) {
            Geometry outline = Annotations.geometry(section);
            features.add(feature(section, outline, Annotations.SECTION, pixel));
            List<PathObject> regions = inventory.regionsOf(section);
            unplaced.removeAll(regions);
            Geometry corrected = Annotations.union(regions.stream().filter(Tags::isReshaped).toList());
            for (PathObject region : regions) {
                Geometry inside = Shapes.intersection(Annotations.geometry(region), outline);
                Geometry own = Tags.isReshaped(region) ? inside : Shapes.minus(inside, corrected);
                features.add(feature(region, own, Annotations.REGION, pixel));
            }
        }
        inventory.pen().forEach(pen -> features.add(feature(pen, Annotations.geometry(pen), Annotations.PEN, pixel)));
        unplaced.removeIf(Tags::isUntouched);
        Stream.of(unplaced, inventory.setAside(), inventory.others()).flatMap(List::stream)
                .forEach(other -> features.add(feature(other, Annotations.geometry(other), null, pixel)));
        features.removeIf(feature -> feature.outline().className() == null);
        return features;
    }

    private static GeoJson.Feature feature(PathObject object, Geometry geometry, String kind, PixelSize pixel) {
        var metadata = new LinkedHashMap<>(object.getMetadata());
        metadata.keySet().removeAll(INTERNAL);
        metadata.compute(Vocabulary.KIND_KEY, (key, before) -> kind);
        Map<String, Double> measurements = Scores.measurements(object);
        measurements.put(Vocabulary.AREA, pixel.areaMm2(geometry));
        String className = Annotations.SECTION.equals(kind) ? Vocabulary.TISSUE
                : Annotations.PEN.equals(kind) ? Vocabulary.PEN : object.getClassification();
        int color = object.getPathClass() == null ? 0 : object.getPathClass().getColor();
        return new GeoJson.Feature(
                object.getID(), object.getName(), new Outline(geometry, className, color, measurements), metadata);
    }
}
