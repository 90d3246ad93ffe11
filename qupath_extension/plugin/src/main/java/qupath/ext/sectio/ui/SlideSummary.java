package qupath.ext.sectio.ui;

import java.util.Optional;
import javafx.beans.value.ObservableValue;
import javafx.scene.Node;
import javafx.scene.control.Button;
import javafx.scene.control.Label;
import javafx.scene.layout.VBox;
import org.locationtech.jts.geom.Envelope;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.TumorScores;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.ext.sectio.objects.ImageState;
import qupath.ext.sectio.objects.Inventory;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.gui.viewer.QuPathViewer;

/** The whole slide's numbers, and the way to its most suspicious region. */
final class SlideSummary {
    private SlideSummary() {
    }

    static Node of(QuPathGUI qupath, ObservableValue<ImageState> state) {
        Label tissue = Controls.paragraph("");
        tissue.setStyle("-fx-font-weight: bold;");
        tissue.textProperty().bind(state.map(found -> found.measures().map(SlideSummary::tissue).orElse("")));
        Label tumor = Controls.paragraph("");
        tumor.textProperty().bind(state.map(found -> found.tumor().map(SlideSummary::tumor).orElse("")));
        Button suspicious = Controls.button("summary.suspicious", () -> show(qupath.getViewer(), state.getValue()));
        suspicious.setMaxWidth(Double.MAX_VALUE);
        Controls.shownIf(suspicious, state.map(found -> mostSuspicious(found).isPresent()));
        return Controls.shownIf(new VBox(Controls.GAP / 2, tissue, tumor, suspicious), tissue.visibleProperty());
    }

    private static void show(QuPathViewer viewer, ImageState state) {
        Viewing.highlight(viewer, Inventory.of(viewer.getHierarchy()).regions().stream()
                .filter(region -> Vocabulary.TUMOR.equals(region.getClassification())).toList());
        Viewing.zoom(viewer, mostSuspicious(state).orElseThrow(), state.sections().getFirst().getROI().getImagePlane());
    }

    private static Optional<Envelope> mostSuspicious(ImageState state) {
        return state.tumor().map(TumorScores::mostSuspicious);
    }

    private static String tissue(SlideMeasures measures) {
        return measures.sections().isEmpty() ? Strings.get("summary.noTissue")
                : Strings.format("summary.tissue", measures.sections().size(), measures.tissueAreaMm2());
    }

    private static String tumor(TumorScores scores) {
        if (scores.tumorScore() == null) {
            return Strings.format("summary.notScored", scores.notScored());
        }
        return Strings.format(scores.tumorStromaRatio() == null ? "summary.tumor" : "summary.tumorAndStroma",
                scores.tumorScore(), scores.largestFocusMm2(), scores.tumorStromaRatio());
    }
}
