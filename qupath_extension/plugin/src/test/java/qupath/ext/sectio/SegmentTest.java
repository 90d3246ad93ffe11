package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;
import static qupath.ext.sectio.client.support.Failures.assertCancelled;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.RenderingHints;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.objects.Annotations;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.ImageServer;
import qupath.lib.images.servers.PixelType;
import qupath.lib.images.servers.TransformedServerBuilder;
import qupath.lib.images.servers.WrappedBufferedImageServer;
import qupath.lib.objects.PathObject;

class SegmentTest {
    @Test
    void sectionsAndPenArriveMeasuredInOneChange() throws IOException {
        var imageData = Slides.demo();
        var changes = new AtomicInteger();
        imageData.getHierarchy().addListener(event -> changes.incrementAndGet());

        SectioResult result = Slides.sectio().build().segment(imageData);

        assertThat(changes).hasValue(1);
        assertThat(result.sections()).extracting(PathObject::getName)
                .containsExactly("Section 1", "Section 2", "Section 3");
        assertThat(result.sections()).allSatisfy(section -> {
            assertThat(section.getClassification()).isEqualTo("Tissue");
            assertThat(section.getMetadata().get("sectio.model")).matches("tissue \\([0-9a-f]{12}\\)");
            assertThat(section.getMeasurements()).containsKeys("Area mm^2", "Pen area mm^2", "Usable area mm^2");
        });
        assertThat(result.measures().sections().getFirst().areaMm2())
                .isCloseTo(Math.PI * 1.7 * 1.35, withinPercentage(10));
        assertThat(result.measures().sections().get(1).penAreaMm2()).isPositive();
        assertThat(result.pen()).extracting(PathObject::getClassification).containsExactly("Pen*");
        assertThat(imageData.getHierarchy().getAnnotationObjects()).hasSize(3 + result.marks().size());
        assertThat(result.tumorScore()).isNull();
    }

    @Test
    void optionsReachTheServer() throws IOException {
        SectioResult cut = Slides.sectio().build().segment(Slides.demo());
        SectioResult kept = Slides.sectio().keepPen(true).build().segment(Slides.demo());
        assertThat(kept.tissueAreaMm2() - cut.tissueAreaMm2())
                .isCloseTo(cut.measures().sections().get(1).penAreaMm2(), withinPercentage(10));

        assertThat(Slides.sectio().sections("one").build().segment(Slides.demo()).sections()).hasSize(1);

        SectioResult none = Slides.sectio().minSectionMm2(100).build().segment(Slides.demo());
        assertThat(none.measures().status()).isEqualTo("no tissue");
        assertThat(none.notices()).anyMatch(notice -> notice.contains("smallest section: 3"));
    }

    @Test
    void blurIsMarkedOnRequest() throws IOException {
        var enlarged = new BufferedImage(1400, 1200, BufferedImage.TYPE_INT_RGB);
        var graphics = enlarged.createGraphics();
        graphics.setRenderingHint(RenderingHints.KEY_INTERPOLATION, RenderingHints.VALUE_INTERPOLATION_BICUBIC);
        graphics.drawImage(Slides.demo().getServer().readRegion(4, 100, 200, 700, 600), 0, 0, 1400, 1200, null);
        var imageData = Slides.withPixelSize(new ImageData<>(new WrappedBufferedImageServer("soft", enlarged)), 2);
        assertThat(Slides.sectio().build().segment(imageData).measures().total().areas()).doesNotContainKey("Blur*");

        SectioResult result = Slides.sectio().blur(true).build().segment(imageData);

        assertThat(result.marks()).extracting(PathObject::getClassification).contains("Blur*");
        assertThat(result.measures().flags()).contains("blurred", "little_usable");
    }

    @Test
    void aCoarseSlideGetsAReasonAndNoScore() throws IOException {
        SectioResult result = Slides.sectio().tumor("colorectal").build().segment(Slides.demo());
        assertThat(result.tumorScore()).isNull();
        assertThat(result.measures().tumor().orElseThrow().notScored()).contains("too coarsely");
    }

    @Test
    void aSectionThatTheUserDrewIsScoredAsDrawn() throws IOException {
        var imageData = Slides.open(Slides.shared("slides/pa-schwanncellhamartoma-he.tif"));
        double width = imageData.getServer().getWidth();
        double height = imageData.getServer().getHeight();
        PathObject drawn = Slides.draw(
                imageData, Slides.box(0.6 * width, 0.4 * height, 0.8 * width, 0.8 * height), "Tissue");

        SectioResult scored = Slides.sectio().tumor("colorectal").build().segment(imageData, List.of(drawn));

        assertThat(scored.sections()).containsExactly(drawn);
        double classified = scored.measures().tumor().orElseThrow().classAreasMm2().values().stream()
                .mapToDouble(Double::doubleValue).sum();
        assertThat(classified / scored.tissueAreaMm2()).isBetween(0.5, 1.03);
        assertThat(scored.regions()).isNotEmpty()
                .allMatch(region -> Annotations.geometry(drawn).buffer(0.1).covers(Annotations.geometry(region)));
        assertThat(drawn.getMetadata().get("sectio.tumor_model")).startsWith("colorectal (");
    }

    @Test
    void cancelChangesNothing() throws IOException {
        var imageData = Slides.demo();
        Slides.sectio().build().segment(imageData);
        var before = List.copyOf(imageData.getHierarchy().getAnnotationObjects());
        imageData.setChanged(false);
        Sectio cancelling = Slides.sectio().monitor(progress -> Thread.currentThread().interrupt()).build();

        assertCancelled(() -> cancelling.segment(imageData));

        assertThat(Thread.interrupted()).isTrue();
        assertThat(imageData.isChanged()).isFalse();
        assertThat(imageData.getHierarchy().getAnnotationObjects()).containsExactlyInAnyOrderElementsOf(before);
    }

    @Test
    void aServerThatIsKilledChangesNothing() throws IOException {
        var imageData = Slides.demo();
        try (PythonServer server = PythonServer.start()) {
            SectioBuilder remote = Slides.sectio().server("127.0.0.1:" + server.port());
            assertFails("refused the token", () -> remote.token("another-token").build().segment(imageData));
            remote.token(PythonServer.TOKEN).monitor(progress -> server.process().destroyForcibly().onExit().join());
            assertFails("broke before", () -> remote.build().segment(imageData));
        }
        assertThat(imageData.getHierarchy().isEmpty()).isTrue();
    }

    @Test
    void imagesThatCannotBeSegmentedSayWhatToDo() throws IOException {
        Sectio sectio = Slides.sectio().build();
        assertFails("Open a slide", () -> sectio.segment(null));
        assertFails("Pixel width", () -> sectio.segment(picture(BufferedImage.TYPE_INT_RGB)));
        assertFails("brightfield", () -> sectio.segment(picture(BufferedImage.TYPE_USHORT_GRAY)));
        var fluorescent = Slides.demo();
        fluorescent.setImageType(ImageData.ImageType.FLUORESCENCE);
        assertFails("Image type", () -> sectio.segment(fluorescent));
        assertFails("Select one", () -> sectio.segment(Slides.demo(), List.of()));
        assertFails("other", () -> Slides.sectio().model("other").build().segment(Slides.demo()));
    }

    @ParameterizedTest
    @ValueSource(ints = {16, 64, 257})
    void twelveToSixteenBitsGiveTheSameSections(int scale) throws IOException {
        ImageServer<BufferedImage> deep = new TransformedServerBuilder(
                Slides.demo().getServer()).convertType(PixelType.UINT16).scaleChannels(scale).build();
        SectioResult result = Slides.sectio().build()
                .segment(new ImageData<>(deep, ImageData.ImageType.BRIGHTFIELD_H_E));
        assertThat(deep.isRGB()).isFalse();
        assertThat(result.tissueAreaMm2())
                .isCloseTo(Slides.sectio().build().segment(Slides.demo()).tissueAreaMm2(), withinPercentage(0.5));
    }

    @Test
    void aWhollyTransparentImageSaysWhyItHasNoTissue(@TempDir Path folder) throws IOException {
        var clear = new BufferedImage(64, 64, BufferedImage.TYPE_INT_ARGB);
        clear.setRGB(0, 0, 64, 64, IntStream.generate(() -> 0x00B060A0).limit(64 * 64).toArray(), 0, 64);
        ImageIO.write(clear, "png", folder.resolve("clear.png").toFile());
        Sectio sectio = Slides.sectio().build();
        for (var imageData : List.of(Slides.open(folder.resolve("clear.png")), picture(BufferedImage.TYPE_INT_ARGB))) {
            assertThat(sectio.segment(Slides.withPixelSize(imageData, 8)).notices())
                    .anyMatch(notice -> notice.contains("transparent"));
        }
        assertThat(sectio.segment(Slides.demo()).notices()).noneMatch(notice -> notice.contains("transparent"));
    }

    private static ImageData<BufferedImage> picture(int type) {
        return new ImageData<>(new WrappedBufferedImageServer("picture", new BufferedImage(64, 64, type)));
    }
}
