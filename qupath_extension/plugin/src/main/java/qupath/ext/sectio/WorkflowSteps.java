package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import qupath.ext.sectio.client.Options;
import qupath.lib.images.ImageData;
import qupath.lib.plugins.workflow.DefaultScriptableWorkflowStep;
import qupath.lib.plugins.workflow.ScriptableWorkflowStep;
import qupath.lib.plugins.workflow.Workflow;

/** Logs a run as the Groovy that repeats it, for "Create script". It names no server and no token. */
public final class WorkflowSteps {
    private static final String SEGMENT = "Segment with Sectio";
    private static final String SCORE = "Segment and score tumor with Sectio";

    private WorkflowSteps() {
    }

    /** Replaces the runs just before that this one makes needless, so that a script does not repeat every attempt. */
    public static void log(ImageData<BufferedImage> imageData, Options options, boolean selectedOnly) {
        Workflow workflow = imageData.getHistoryWorkflow();
        boolean scoresTumor = !options.tumorModel().isEmpty();
        String script = script(options, selectedOnly);
        while (workflow.getLastStep() instanceof ScriptableWorkflowStep last && (last.getScript().equals(script)
                || !selectedOnly && (last.getName().equals(SEGMENT) || scoresTumor && last.getName().equals(SCORE)))) {
            workflow.removeStep(workflow.size() - 1);
        }
        workflow.addStep(new DefaultScriptableWorkflowStep(scoresTumor ? SCORE : SEGMENT, script));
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
        if (options.blur()) {
            calls.add("blur(true)");
        }
        if (!options.device().equals(Options.DEFAULTS.device())) {
            calls.add("device(" + quoted(options.device()) + ")");
        }
        if (!options.sections().equals(Options.DEFAULTS.sections())) {
            calls.add("sections(" + quoted(options.sections()) + ")");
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
