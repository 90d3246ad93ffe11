package qupath.ext.sectio.client.sections;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.Gson;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Envelope;
import qupath.ext.sectio.client.support.Python;

/** The rules that exist in both languages. */
class SameAsPythonTest {
    private static final Gson GSON = new Gson();
    private static final List<String> NAMES = List.of("é, \"b\".svs", "=1+1.svs", " @x", "\tz", "A.svs", "-1", "a.tif",
            "b.ome.tif", "H20.1234", ".x. .tif");

    @Test
    void readingOrder(@TempDir Path folder) throws IOException {
        var random = new Random(1);
        List<List<int[]>> layouts = IntStream.range(0, 300).mapToObj(layout -> IntStream.range(0, 1 + layout % 12)
                .mapToObj(index -> new int[] {
                    random.nextInt(20), random.nextInt(20), 1 + random.nextInt(8), 1 + random.nextInt(8)})
                .toList()).toList();
        String expected = Python.run("""
                import json, sys, shapely
                from sectio.geometry.polygons import reading_order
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
    void tablesTotalsAndFlags(@TempDir Path folder) throws IOException {
        Files.writeString(folder.resolve("names.json"), GSON.toJson(NAMES));
        String sent = Python.run("""
                import json, pathlib, sys
                from dataclasses import replace
                from shapely import MultiPolygon, box
                from sectio.exports.csv_files import Entry, tables
                from sectio.geometry.frames import Frame
                from sectio.options import Options
                from sectio.result import Microarray, ModelIdentity, Result, Section, table
                from sectio.result.scores import Focus, TumorScores
                folder = pathlib.Path(sys.argv[1])
                square, mark = MultiPolygon([box(0, 0, 100, 100)]), MultiPolygon([box(0, 0, 50, 100)])
                areas = {"Tumor": 0.3, "Adenoma": 0.25, "Mucosa": 0.2, "Stroma": 0.1, "Stroma: Desmoplastic": 0.00125,
                         "Usable": 0.0}
                scores = TumorScores(areas, 0.9, 0.75, 0.3, tumor_fraction=0.4, cut_off=0.5)
                whole = replace(scores, class_areas_mm2={name: 2 * area for name, area in areas.items()})
                section = Section(1, square, 12.34565, 2, 0.5, tumor=scores, name="+x", corrected=True,
                                  foci=(Focus(1, square, 0.3, 0.9, 1.5, 2.0, "confirmed"),))
                cuts = section, replace(section, number=2, area_mm2=0.9, best=False, foci=(), name=None, reviewed=True)
                result = Result(Frame(100, 100, 10, 10), Options(), (ModelIdentity("tissue", "t", "ab"),),
                                tuple(replace(each, piece=1) for each in cuts),
                                {"Pen*": mark, "Blur*": mark}, tumor=whole, flags=("dim",))
                names = json.loads((folder / "names.json").read_bytes())
                entries = [Entry(name, record=result, case="=case" * ("s" in name)) for name in names]
                array = replace(result, microarray=Microarray())
                entries += [Entry("array", record=array, case="=case"),
                            Entry("broken", failure="-cut\\nshort", case="b")]
                for name, content in tables(sorted(entries, key=lambda each: each.name)).items():
                    (folder / name).write_bytes(content)
                print(json.dumps([{"values": table.values(each, "section"), "areas": table.class_areas(each),
                                   "notScored": ""} for each in result.sections]))
                """, folder);
        Measures[] cuts = GSON.fromJson(sent, Measures[].class);
        var sections = List.of(
                new SlideMeasures.Section(1, new Facts("+x", 1, true, List.of(), "", true, false), cuts[0]),
                new SlideMeasures.Section(2, new Facts("", 1, false, List.of(), "", true, true), cuts[1]));
        Function<Boolean, SlideMeasures> slide = isArray -> SlideMeasures.of(sections,
                new Measures(Map.of(Table.PEN_AREA, 0.5), Map.of("Blur*", 0.5), null), List.of("dim", "no_tissue"),
                isArray, false);
        var focus = new Tables.FocusRow(
                1, 1, new Measures(Map.of(Table.TUMOR_SCORE, 0.9, Table.AREA, 0.3), Map.of(), null), 1.5, 2,
                        "confirmed");
        var tables = new Tables();
        Stream.concat(NAMES.stream(), Stream.of("array")).forEach(name -> {
            String caseId = name.contains("s") || name.equals("array") ? "=case" : "";
            tables.add(name, caseId, Map.of(1, caseId, 2, caseId), slide.apply(name.equals("array")),
                    new PixelSize(10, 10), List.of("t (ab)"), List.of(focus));
        });
        tables.addFailure("broken", "b", "-cut\nshort");

        assertThat(tables.files()).containsOnlyKeys("slides.csv", "sections.csv", "foci.csv", "cases.csv")
                .allSatisfy((name, text) -> assertThat(folder.resolve(name)).usingCharset("UTF-8").hasContent(text));
    }

    @Test
    void aSharpPartDoesNotClearASlideThatIsMostlyBlurredButItsCarcinomaStands() {
        var blurred = new Measures(Map.of(Table.AREA, 2.0, Table.USABLE_AREA, 0.5, Table.PEN_AREA, 0.0),
                Map.of("Blur*", 1.5), "Blurred");
        DoubleFunction<Measures> slideWith = score -> SlideMeasures.of(List.of(
                new SlideMeasures.Section(1, Facts.NONE, blurred),
                new SlideMeasures.Section(2, Facts.NONE, new Measures(Map.of(Table.AREA, 1.0, Table.USABLE_AREA, 1.0,
                        Table.PEN_AREA, 0.0, Table.TUMOR_SCORE, score, Table.CUT_OFF, 0.5), Map.of("Tumor", 0.1), ""))),
                Measures.NONE, List.of(), false, false).total();

        assertThat(slideWith.apply(0.4).tumorScore()).isNull();
        assertThat(slideWith.apply(0.4).notScored()).isEqualTo("Blurred");
        assertThat(slideWith.apply(0.5).tumorScore()).isEqualTo(0.5);
    }

    @Test
    void folderNames() {
        List<String> names = List.of("Präparat 1.OME.TIF", "H20.1234", ".x. .tif", "a b.svs", "plain", ". .tif");
        String expected = Python.run("""
                import json, sys
                from sectio.cohort.identity import folder_name
                print("/".join(map(folder_name, json.loads(r'''%s'''))))
                """.formatted(GSON.toJson(names)));
        assertThat(names.stream().map(new FolderNames()::next)).containsExactly(expected.split("/"));
    }

    @Test
    void noTwoSlidesShareAFolderAndNoNameLeavesTheExport() {
        assertThat(Stream.of("a.svs", "A.tif", "a.tif", "../../x.tif", "nul.svs", "a:b?.ndpi", "slides.csv.tif")
                .map(new FolderNames()::next))
                .containsExactly("a", "A_tif", "a_tif_2", "_.._x", "_nul", "a_b_", "slides.csv_tif");
    }
}
