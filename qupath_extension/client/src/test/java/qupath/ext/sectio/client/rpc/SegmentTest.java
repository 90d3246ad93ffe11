package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.io.ParseException;
import org.locationtech.jts.io.WKBWriter;
import org.locationtech.jts.io.WKTReader;
import org.locationtech.jts.util.GeometricShapeFactory;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.SlideResult.Section;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.client.support.Requests;

/** Whole slides through the real Python server. */
class SegmentTest {

    private static Pictures demo;
    private static List<String> pythonSections;
    private static SlideResult result;
    private static final List<Progress> PROGRESS = new ArrayList<>();

    private final Server server = PythonServer.shared().client();

    @BeforeAll
    static void segmentTheDemoInBothLanguages(@TempDir Path folder) throws IOException {
        Path png = folder.resolve("demo.png");
        pythonSections = Python.run("""
                import sys
                from PIL import Image
                from sectio.demo import demo_image
                from sectio.options import Options
                from sectio.pipeline import segment_slide
                from sectio.slides.pyramid import ArraySlide
                rgb = demo_image(8.0)
                Image.fromarray(rgb).save(sys.argv[1], compress_level=1)
                for section in segment_slide(ArraySlide(rgb, 8.0), Options()).sections:
                    print(section.area_mm2, section.geometry.wkt)
                """, png).lines().toList();
        demo = Pictures.of(ImageIO.read(png.toFile()), 8);
        result = PythonServer.shared().client().segment(demo, Options.DEFAULTS, Requests.WHOLE_SLIDE, PROGRESS::add);
    }

    @Test
    void findsWhatPythonFindsInTheSamePixels() throws ParseException {
        assertThat(result.sections()).isNotEmpty().hasSameSizeAs(pythonSections);
        for (Section section : result.sections()) {
            String[] expected = pythonSections.get(section.number() - 1).split(" ", 2);
            assertThat(section.geometry().equalsExact(new WKTReader().read(expected[1]), 1e-6)).isTrue();
            assertThat(section.measures().values()).containsKeys("fragments", "pen_area_mm2", "usable_area_mm2")
                    .containsEntry("area_mm2", Double.valueOf(expected[0]));
        }
    }

    @Test
    void namesTheModelThatDescribeLists() {
        ServerInfo info = server.describe(Monitor.SILENT);

        assertThat(info.version()).isEqualTo(Jar.VERSION);
        assertThat(info.devices()).contains("cpu");
        assertThat(info.modelNames(Task.TISSUE)).contains(Options.DEFAULTS.model());
        assertThat(info.models()).extracting(Model::sha256).contains(result.models().getFirst().sha256());
    }

    @Test
    void reportsProgress() {
        assertThat(PROGRESS).isNotEmpty().allSatisfy(progress -> {
            assertThat(progress.stage()).isNotBlank();
            assertThat(progress.fraction()).isBetween(0.0, 1.0);
        });
    }

    @Test
    void theDefaultsArePythons() {
        Options defaults = Options.DEFAULTS;

        assertThat(Python.run("""
                from sectio.options import Options
                print(Options.model, Options.device, Options.keep_pen, Options.min_section_mm2, Options.tta,
                      Options.sections)
                """)).isEqualToIgnoringCase(defaults.model() + " " + defaults.device()
                + " " + defaults.keepPen() + " " + defaults.minSectionMm2() + " " + defaults.tta()
                + " " + defaults.sections());
    }

    @Test
    void staysWithinTheChosenRegionAndDropsSmallSections() {
        Geometry largest = result.sections().stream().map(section -> section.geometry())
                .max(Comparator.comparingDouble(Geometry::getArea)).orElseThrow();
        Geometry patch = largest.getInteriorPoint().buffer(100);
        var scope = Requests.scope(List.of(patch), List.of());

        assertThat(server.segment(demo, Options.DEFAULTS, scope, Monitor.SILENT).sections()).isNotEmpty()
                .allMatch(section -> patch.buffer(0.1).covers(section.geometry()));
        var onlyHuge = new Options("", "", "", false, 1e4, false, "auto", false);
        SlideResult strict = server.segment(demo, onlyHuge, scope, Monitor.SILENT);
        assertThat(strict.sections()).isEmpty();
        assertThat(strict.droppedSections()).isPositive();
    }

    @Test
    void anOutlineLargerThanAMessageTravelsBothWays() {
        var shapes = new GeometricShapeFactory();
        shapes.setEnvelope(new Envelope(20, 230, 20, 230));
        shapes.setNumPoints(280_000);
        Geometry circle = shapes.createCircle();
        assertThat(new WKBWriter().write(circle).length).isGreaterThan(4 << 20);

        Section section = segmentFixed(circle);

        assertThat(section.fixedId()).contains("mine");
        assertThat(section.geometry().getGeometryN(0).equalsExact(circle)).isTrue();
    }

    @Test
    void aSelfCrossingOutlineIsRepaired() throws ParseException {
        Section section = segmentFixed(new WKTReader().read("POLYGON ((0 0, 100 100, 100 0, 0 100, 0 0))"));

        assertThat(section.geometry().getArea()).isEqualTo(5000);
    }

    @Test
    void readsSeveralRegionsAtOnceButNoMoreThanAllowed() {
        var reading = new AtomicInteger();
        var most = new AtomicInteger();
        Pictures strip = Pictures.glass(8192, 64).before(() -> {
            most.accumulateAndGet(reading.incrementAndGet(), Math::max);
            LockSupport.parkNanos(Duration.ofMillis(300).toNanos());
            reading.decrementAndGet();
        });

        server.segment(strip, Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT);

        assertThat(most.get()).isBetween(2, strip.parallelism());
    }

    private Section segmentFixed(Geometry outline) {
        var scope = Requests.scope(List.of(), List.of(new Scope.FixedSection("mine", outline, Facts.NONE)));
        return server.segment(Pictures.glass(), Options.DEFAULTS, scope, Monitor.SILENT).sections().stream()
                .filter(section -> section.fixedId().isPresent()).findFirst().orElseThrow();
    }
}
