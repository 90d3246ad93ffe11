package qupath.ext.sectio.ui;

import java.util.Optional;
import javafx.scene.control.ButtonBar;
import javafx.scene.control.ButtonType;
import javafx.scene.layout.VBox;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.SectioBuilder;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.engine.SetupPlan;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.utils.FXUtils;

/** Asks before the engine downloads anything. */
final class Consent {
    private Consent() {
    }

    /** Returns a builder that is ready to run, or throws as cancelled if the user says no. Call it from a job. */
    static SectioBuilder builder(Settings settings, Monitor monitor) {
        Optional<SetupPlan> plan = settings.isShared() ? Optional.empty() : settings.engine().pendingSetup();
        if (plan.isPresent() && !FXUtils.callOnApplicationThread(() -> agrees(plan.get()))) {
            throw SectioException.cancelled();
        }
        return Sectio.builder().settings(settings).allowDownload(plan.isPresent()).monitor(monitor);
    }

    private static boolean agrees(SetupPlan plan) {
        var agree = new ButtonType(Strings.get("consent.agree"), ButtonBar.ButtonData.OK_DONE);
        var content = new VBox(Controls.GAP,
                Controls.paragraph(plan.description()), Controls.note(Strings.get("consent.alternatives")));
        content.setPrefWidth(500);
        return Dialogs.builder().title(Strings.get("title"))
                .headerText(Strings.get(plan.update() ? "consent.update" : "consent.first"))
                .content(content).buttons(agree, ButtonType.CANCEL).showAndWait().orElse(null) == agree;
    }
}
