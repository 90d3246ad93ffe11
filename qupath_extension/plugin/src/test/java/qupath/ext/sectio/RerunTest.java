package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.sections.Shapes;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjects;
import qupath.lib.regions.ImagePlane;
import qupath.lib.roi.GeometryTools;

/** Running again must never cost the user's work, nor count tissue twice. */
class RerunTest {
    private final Sectio sectio = Slides.sectio().build();
    private ImageData<BufferedImage> imageData;
    private SectioResult first;

    @BeforeEach
    void segmentOnce() throws IOException {
        imageData = Slides.demo();
        first = sectio.segment(imageData);
    }

    @Test
    void editsDetectionsAndDrawingsSurviveAndTheTotalsMatch(@TempDir Path folder) throws IOException {
        PathObject edited = first.sections().get(0);
        Slides.brush(imageData, edited, Shapes.clean(Annotations.geometry(edited).buffer(-5)));
        PathObject cell = PathObjects.createDetectionObject(Slides.box(1580, 700, 1584, 704));
        imageData.getHierarchy().addObjectBelowParent(first.sections().get(1), cell, true);
        PathObject note = Slides.draw(imageData, Slides.box(10, 1500, 200, 1700), "Other");
        double total = Measuring.update(imageData).tissueAreaMm2();
        imageData = Slides.saved(imageData, folder);

        SectioResult again = sectio.segment(imageData);

        assertThat(again.sections()).hasSize(3);
        assertThat(again.sections().get(0).getID()).isEqualTo(edited.getID());
        assertThat(Annotations.geometry(again.sections().get(0)).equalsExact(Annotations.geometry(edited))).isTrue();
        assertThat(again.sections().get(1).getChildObjects()).extracting(PathObject::getID)
                .containsExactly(cell.getID());
        assertThat(again.sections().get(2).getID()).isNotEqualTo(first.sections().get(2).getID());
        assertThat(imageData.getHierarchy().getAnnotationObjects()).filteredOn(Slides::isNoArtefact).hasSize(5)
                .extracting(PathObject::getID).contains(note.getID());
        assertNothingOverlaps(again);
        assertThat(again.tissueAreaMm2()).isCloseTo(total, within(1e-6));
        assertThat(again.measures().sections().get(1).penAreaMm2())
                .isCloseTo(first.measures().sections().get(1).penAreaMm2(), within(1e-6));
        assertThat(again.notices()).contains("Kept, with your work on them: Section 1, Section 2.");
    }

    @Test
    void aSelectionLeavesTheRestAlone() {
        PathObject around = Slides.draw(imageData, Slides.box(100, 200, 1500, 1150), null);

        SectioResult again = sectio.segment(imageData, List.of(around));

        assertThat(again.sections().getFirst()).isNotIn(first.sections());
        assertThat(again.sections().subList(1, 3)).isEqualTo(first.sections().subList(1, 3));
        assertThat(again.pen()).hasSize(1);
        assertThat(again.measures().penAreaMm2()).isCloseTo(first.measures().penAreaMm2(), withinPercentage(0.01));
        assertThat(again.tissueAreaMm2()).isCloseTo(first.tissueAreaMm2(), withinPercentage(0.01));
        assertThat(around.getParent()).isNotNull();
    }

    @Test
    void aSectionSetToIgnoreDoesNotComeBack() {
        first.sections().getFirst().setClassification("Ignore*");
        SectioResult again = sectio.segment(imageData);
        assertThat(again.sections()).extracting(PathObject::getName).containsExactly("Section 1", "Section 2");
        assertThat(first.sections().getFirst().getName()).isNull();
    }

    @Test
    void oneAnnotationOverSeveralSectionsIsOfferedForDividing() {
        Geometry all = Shapes.union(first.sections().stream().map(Annotations::geometry).toList());
        imageData.getHierarchy().clearAll();
        PathObject thresholded = Slides.draw(
                imageData, GeometryTools.geometryToROI(all, ImagePlane.getDefaultPlane()), "Tissue");
        assertThat(sectio.segment(imageData).sections()).containsExactly(thresholded);
        assertThat(ImageState.of(imageData).divisible()).contains(thresholded);

        SectioResult divided = sectio.divide(imageData, thresholded);

        assertThat(divided.sections()).hasSize(3);
        assertThat(divided.tissueAreaMm2()).isCloseTo(first.tissueAreaMm2(), withinPercentage(1));
        assertThat(thresholded.getClassification()).isEqualTo("Region*");
        assertThat(ImageState.of(imageData).divisible()).isEmpty();
        assertThat(sectio.segment(imageData).sections()).hasSize(3);
    }

    @Test
    void erasedPenDoesNotComeBack() {
        PathObject pen = first.pen().getFirst();
        Slides.brush(imageData, pen,
                Shapes.minus(Annotations.geometry(pen), Slides.box(0, 1000, 3000, 1700).getGeometry()));
        assertThat(sectio.segment(imageData).pen()).containsExactly(pen);
    }

    @Test
    void aSectionEditedDuringTheRunIsKept() {
        PathObject edited = first.sections().getFirst();
        var done = new AtomicBoolean();
        SectioResult again = Slides.sectio().monitor(progress -> {
            if (!done.getAndSet(true)) {
                Slides.brush(imageData, edited, Annotations.geometry(edited).buffer(20));
            }
        }).build().segment(imageData);
        assertThat(again.sections()).hasSize(3).startsWith(edited);
        assertNothingOverlaps(again);
    }

    private static void assertNothingOverlaps(SectioResult result) {
        List<Geometry> outlines = result.sections().stream().map(Annotations::geometry).toList();
        assertThat(Shapes.union(outlines).getArea())
                .isCloseTo(outlines.stream().mapToDouble(Geometry::getArea).sum(), within(5.0));
    }
}
