package qupath.ext.sectio.ui;

import java.awt.Graphics2D;
import java.awt.RenderingHints;
import java.awt.geom.AffineTransform;
import java.awt.image.BufferedImage;
import java.awt.image.DataBuffer;
import java.awt.image.IndexColorModel;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javafx.beans.property.BooleanProperty;
import javafx.beans.property.SimpleBooleanProperty;
import javafx.geometry.HPos;
import javafx.geometry.Insets;
import javafx.geometry.Pos;
import javafx.scene.canvas.Canvas;
import javafx.scene.control.Control;
import javafx.scene.control.Label;
import javafx.scene.layout.GridPane;
import javafx.scene.layout.HBox;
import javafx.scene.layout.StackPane;
import javafx.scene.layout.VBox;
import javafx.scene.paint.Color;
import javafx.scene.paint.CycleMethod;
import javafx.scene.paint.LinearGradient;
import javafx.scene.paint.Stop;
import javafx.scene.shape.Rectangle;
import qupath.ext.sectio.client.sections.SlideMeasures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.HeatMap;
import qupath.lib.gui.tools.ColorToolsFX;
import qupath.lib.gui.viewer.QuPathViewer;
import qupath.lib.gui.viewer.overlays.PathOverlay;
import qupath.lib.images.ImageData;
import qupath.lib.regions.ImageRegion;

/** What Sectio can do to the active viewer: lay the heat map of Tumor and a legend over it, and mirror it. */
final class Overlays implements PathOverlay {
    private static final double MOST_OPAQUE = 0.6;
    private static final IndexColorModel COLORS = colors();

    final BooleanProperty showsHeatMap = new SimpleBooleanProperty();
    final BooleanProperty showsLegend = new SimpleBooleanProperty();
    private final LiveImage live;
    private final GridPane legend = new GridPane(Controls.GAP, 2);
    private final StackPane corner = new StackPane(legend);
    private HeatMap heatMap;
    private BufferedImage picture;
    private QuPathViewer viewer;

    Overlays(LiveImage live) {
        this.live = live;
        legend.setStyle("-fx-background-color: -fx-background; -fx-padding: 6; -fx-opacity: 0.92;");
        legend.setMaxSize(Control.USE_PREF_SIZE, Control.USE_PREF_SIZE);
        corner.setMouseTransparent(true);
        StackPane.setAlignment(legend, Pos.TOP_LEFT);
        StackPane.setMargin(legend, new Insets(Controls.GAP));
        List.of(live.state, live.mirrored, showsHeatMap, showsLegend, live.qupath.viewerProperty())
                .forEach(each -> each.subscribe(this::update));
    }

    void toggleHeatMap() {
        showsHeatMap.set(!showsHeatMap.get());
    }

    @Override
    public void paintOverlay(Graphics2D graphics, ImageRegion region, double downsample,
            ImageData<BufferedImage> imageData, boolean paintCompletely) {
        var smooth = (Graphics2D) graphics.create();
        smooth.setRenderingHint(RenderingHints.KEY_INTERPOLATION, RenderingHints.VALUE_INTERPOLATION_BILINEAR);
        smooth.drawImage(picture, AffineTransform.getScaleInstance(heatMap.cellWidth(), heatMap.cellHeight()), null);
        smooth.dispose();
    }

    private void update() {
        if (viewer != null) {
            viewer.getCustomOverlayLayers().remove(this);
            viewer.getView().getChildren().remove(corner);
            mirror(false);
        }
        viewer = live.qupath.getViewer();
        legend.getChildren().clear();
        if (live.mirrored.get()) {
            legend.add(new Label(Strings.get("legend.mirrored")), 0, 0, 2, 1);
        }
        live.state.get().measures().filter(found -> showsLegend.get()).ifPresent(this::listClasses);
        live.state.get().heatMap().filter(found -> showsHeatMap.get()).ifPresent(this::showHeatMap);
        if (!legend.getChildren().isEmpty()) {
            viewer.getView().getChildren().add(corner);
        }
        mirror(live.mirrored.get());
    }

    /** QuPath can only turn. Mirroring its whole pane takes the mouse along, and all but the slide is mirrored back. */
    private void mirror(boolean mirrored) {
        Stream.concat(Stream.of(viewer.getView()), viewer.getView().getChildren().stream())
                .filter(node -> !(node instanceof Canvas)).forEach(node -> node.setScaleX(mirrored ? -1 : 1));
    }

    private void listClasses(SlideMeasures measures) {
        var areas = new LinkedHashMap<>(Map.of(Table.TISSUE, measures.tissueAreaMm2()));
        areas.put(Table.PEN, measures.penAreaMm2());
        areas.putAll(measures.total().areas());
        // While a score is withheld, its regions are drawn all the same.
        measures.sections().forEach(section -> section.measures().classAreasMm2().keySet()
                .forEach(name -> areas.putIfAbsent(name, Double.NaN)));
        areas.values().removeIf(area -> area == 0);
        areas.forEach((name, area) -> {
            var amount = new Label(area.isNaN() ? "" : Strings.get("legend.area", area));
            GridPane.setHalignment(amount, HPos.RIGHT);
            var swatch = new Rectangle(12, 12, ColorToolsFX.getCachedColor(Annotations.pathClass(name).getColor()));
            legend.addRow(legend.getRowCount(), new Label(name, swatch), amount);
        });
    }

    private void showHeatMap(HeatMap found) {
        if (heatMap == null || heatMap.png() != found.png()) {
            picture = new BufferedImage(COLORS, found.picture().getRaster(), false, null);
        }
        heatMap = found;
        viewer.getCustomOverlayLayers().add(this);
        var scale = new Rectangle(90, 10, new LinearGradient(0, 0, 1, 0, true, CycleMethod.NO_CYCLE,
                IntStream.rangeClosed(0, 15).mapToObj(step -> new Stop(step / 15.0, color(step / 15.0))).toList()));
        var ends = new HBox(4, new Label("0"), scale, new Label("1"));
        ends.setAlignment(Pos.CENTER_LEFT);
        legend.add(new VBox(new Label(Strings.get("legend.heatMap")), ends), 0, legend.getRowCount(), 2, 1);
    }

    /** From clear through green and yellow to red. */
    private static Color color(double probability) {
        return Color.hsb(140 * (1 - probability), 1, 1, MOST_OPAQUE * Math.min(1, 3 * probability));
    }

    private static IndexColorModel colors() {
        int[] packed = IntStream.range(0, 256).map(value -> ColorToolsFX.getARGB(color(value / 255.0))).toArray();
        return new IndexColorModel(8, packed.length, packed, 0, true, -1, DataBuffer.TYPE_BYTE);
    }
}
