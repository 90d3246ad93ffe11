package qupath.ext.sectio;

import java.awt.image.BufferedImage;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Options;
import qupath.lib.images.ImageData;
import qupath.lib.plugins.workflow.DefaultScriptableWorkflowStep;
import qupath.lib.plugins.workflow.ScriptableWorkflowStep;
import qupath.lib.plugins.workflow.Workflow;

/** Logs a run as the Groovy that repeats it, for "Create script". It names no server and no token. */
final class WorkflowSteps {
    private static final String SEGMENT = "Segment with Sectio";
    private static final String SCORE = "Segment and score tumor with Sectio";

    /** Replaces the runs just before that this one makes needless, so that a script does not repeat every attempt. */
    static void log(ImageData<BufferedImage> imageData, Options options, boolean selectedOnly) {
        Workflow workflow = imageData.getHistoryWorkflow();
        boolean scoresTumor = options.scoresTumor();
        String script = script(options, selectedOnly);
        while (workflow.getLastStep() instanceof ScriptableWorkflowStep last && (last.getScript().equals(script)
                || !selectedOnly && (last.getName().equals(SEGMENT) || scoresTumor && last.getName().equals(SCORE)))) {
            workflow.removeStep(workflow.size() - 1);
        }
        workflow.addStep(new DefaultScriptableWorkflowStep(scoresTumor ? SCORE : SEGMENT, script));
    }

    /** It names every option that bears on the result, so that a later version's defaults change nothing. */
    static String script(Options options, boolean selectedOnly) {
        return Stream.of(Sectio.class.getName() + ".builder()", "model(" + quoted(options.model()) + ")",
                options.scoresTumor() ? "tumor(" + quoted(options.tumorModel()) + ").tta(" + options.tta() + ")" : "",
                options.device().equals(Options.DEFAULTS.device()) ? "" : "device(" + quoted(options.device()) + ")",
                "sections(" + quoted(options.sections()) + ")", "blur(" + options.blur() + ")",
                "keepPen(" + options.keepPen() + ")", "minSectionMm2(" + options.minSectionMm2() + ")",
                "build()", selectedOnly ? "segmentSelected()" : "segment()")
                .filter(call -> !call.isEmpty()).collect(Collectors.joining("\n    ."));
    }

    /** In single quotes Groovy expands nothing. */
    private static String quoted(String text) {
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n").replace("\r", "\\r") + "'";
    }
}
