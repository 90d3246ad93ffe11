package qupath.ext.sectio.client.sections;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.Gson;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Outline;
import qupath.ext.sectio.client.support.Python;

/** The rules that exist in both languages. */
class SameAsPythonTest {
    private static final Gson GSON = new Gson();
    private static final List<Map<String, Double>> CLASS_AREAS = Stream.of(
            Map.of("Tumor", 3.0, "Adenoma", 1.0, "Mucosa", 2.0, "Stroma", 0.5, "Immune cells", 0.00125),
            Map.of("Tumor", 0.005, "Mucosa", 1.0, "Stroma", 1.0),
            Map.of("Tumor", 0.004, "Mucosa", 0.004, "Stroma", 1.0),
            Map.of("Tumor", 1.0, "Stroma", 1.0),
            Map.of("=Liver", 1.0)).<Map<String, Double>>map(TreeMap::new).toList();
    private static final List<String> NAMES = List.of("é, \"b\".svs", "=1+1.svs", " @x", "\tz", "A.svs");

    @Test
    void readingOrder(@TempDir Path folder) throws IOException {
        var random = new Random(1);
        List<List<int[]>> layouts = IntStream.range(0, 300).mapToObj(layout -> IntStream.range(0, 1 + layout % 12)
                .mapToObj(index -> new int[] {
                    random.nextInt(20), random.nextInt(20), 1 + random.nextInt(8), 1 + random.nextInt(8)})
                .toList()).toList();
        String expected = Python.run("""
                import json, sys, shapely
                from sectio.geometry.order import reading_order
                layouts = [[shapely.box(x, y, x + w, y + h) for x, y, w, h in boxes]
                           for boxes in json.load(open(sys.argv[1]))]
                print([reading_order(boxes) for boxes in layouts])
                """, Files.writeString(folder.resolve("layouts.json"), GSON.toJson(layouts)));
        List<List<Integer>> orders = layouts.stream().map(boxes -> ReadingOrder.sort(boxes,
                box -> new Envelope(box[0], box[0] + box[2], box[1], box[1] + box[3]))
                .stream().map(boxes::indexOf).toList()).toList();
        assertThat(orders).hasToString(expected);
    }

    @Test
    void scoresAndTables(@TempDir Path folder) throws IOException {
        var tables = new Tables();
        for (int index = 0; index < NAMES.size(); index++) {
            Optional<TumorScores> scores = Optional.of(TumorScores.score(CLASS_AREAS.get(index), 0.25, null));
            tables.add(NAMES.get(index),
                    new SlideMeasures(List.of(new SectionMeasures(1, 12.34565, 2, 0.5, scores)), 1.5, scores));
        }
        tables.add("blank", new SlideMeasures(List.of(), 1.5, Optional.empty()));
        tables.addFailure("broken", "-cut\nshort");
        Files.writeString(folder.resolve("in.json"), GSON.toJson(List.of(NAMES, CLASS_AREAS)));
        Python.run("""
                import json, pathlib, sys
                from sectio.exports.record import Record, SectionRecord
                from sectio.exports.tables import Entry, write_sections_table, write_slides_table
                from sectio.tumor.measuring import Focus, score
                folder = pathlib.Path(sys.argv[1])
                def entry(name, tumor):
                    sections = [SectionRecord(number=1, area_mm2=12.34565, fragments=2, pen_area_mm2=0.5, tumor=tumor)]
                    return Entry(name, record=Record.model_construct(
                        status="ok" if tumor else "no tissue", sections=sections if tumor else [], tumor=tumor,
                        tissue_area_mm2=12.34565 if tumor else 0.0, pen_area_mm2=1.5))
                entries = [entry(name, score(areas, [Focus(0.25)]))
                           for name, areas in zip(*json.loads((folder / "in.json").read_bytes()))]
                entries += [entry("blank", None), Entry("broken", failure="-cut\\nshort")]
                entries.sort(key=lambda each: each.name)
                write_slides_table(entries, folder / "slides.csv")
                write_sections_table(entries, folder / "sections.csv")
                """, folder);
        assertThat(tables.slidesCsv()).isEqualTo(Files.readString(folder.resolve("slides.csv")));
        assertThat(tables.sectionsCsv()).isEqualTo(Files.readString(folder.resolve("sections.csv")));
    }

    @Test
    void pythonReadsTheGeoJsonAndUsesTheSameNames(@TempDir Path folder) throws IOException {
        Geometry ringAndIsland = Shapes.union(List.of(
                Shapes.minus(ShapesTest.box(0, 0, 10, 10), ShapesTest.box(2, 2, 8, 8)), ShapesTest.box(4, 4, 5, 5)));
        Path file = Files.writeString(folder.resolve("a.geojson"), GeoJson.write(List.of(
                new GeoJson.Feature(UUID.randomUUID(), "Ré <\"1\">",
                        new Outline(ringAndIsland, Vocabulary.TISSUE, 0x00A078, Map.of("Odd", Double.NaN)),
                        Map.of(Vocabulary.SECTION_KEY, "1")),
                new GeoJson.Feature(UUID.randomUUID(), null,
                        new Outline(Shapes.union(List.of()), Vocabulary.PEN, 0, Map.of()), Map.of()))));
        String printed = Python.run("""
                import pathlib, sys
                from sectio.result import vocabulary as v
                from sectio.exports.geojson import read_objects
                [found] = read_objects(pathlib.Path(sys.argv[1]))
                print(found.name, found.class_name == v.TISSUE, found.geometry.area, found.metadata[v.SECTION_KEY])
                print([v.PEN, v.AREA, v.FRAGMENTS, v.PEN_AREA, v.TUMOR_SCORE, v.TUMOR_STROMA_RATIO, v.LARGEST_FOCUS])
                """, file);
        assertThat(printed.replace("'", "").lines()).containsExactly("Ré <\"1\"> True 65.0 1",
                List.of(Vocabulary.PEN, Vocabulary.AREA, Vocabulary.FRAGMENTS, Vocabulary.PEN_AREA,
                        Vocabulary.TUMOR_SCORE, Vocabulary.TUMOR_STROMA_RATIO, Vocabulary.LARGEST_FOCUS).toString());
    }
}
