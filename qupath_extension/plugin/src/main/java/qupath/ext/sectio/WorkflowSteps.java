package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import qupath.ext.sectio.client.Options;
import qupath.lib.images.ImageData;
import qupath.lib.plugins.workflow.DefaultScriptableWorkflowStep;

/** Logs a run as the Groovy that repeats it, for "Create script". It names no server and no token. */
public final class WorkflowSteps {
    private WorkflowSteps() {
    }

    public static void log(ImageData<BufferedImage> imageData, Options options, boolean selectedOnly) {
        imageData.getHistoryWorkflow().addStep(
                new DefaultScriptableWorkflowStep("Segment with Sectio", script(options, selectedOnly)));
    }

    static String script(Options options, boolean selectedOnly) {
        var calls = new ArrayList<>(List.of(Sectio.class.getName() + ".builder()"));
        calls.add("model(" + quoted(options.model()) + ")");
        if (!options.tumorModel().isEmpty()) {
            calls.add("tumor(" + quoted(options.tumorModel()) + ")");
        }
        if (options.tta()) {
            calls.add("tta(true)");
        }
        if (!options.device().equals(Options.DEFAULTS.device())) {
            calls.add("device(" + quoted(options.device()) + ")");
        }
        calls.add("keepPen(" + options.keepPen() + ")");
        calls.add("minSectionMm2(" + BigDecimal.valueOf(options.minSectionMm2()).toPlainString() + ")");
        calls.add("build()");
        calls.add(selectedOnly ? "segmentSelected()" : "segment()");
        return String.join("\n    .", calls);
    }

    /** In single quotes Groovy expands nothing. */
    private static String quoted(String text) {
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n").replace("\r", "\\r") + "'";
    }
}
