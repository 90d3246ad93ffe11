package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.prefs.Preferences;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.support.PythonServer;

/** Elsewhere than on Linux, Java's preferences cannot be kept apart from the user's own. */
@EnabledOnOs(OS.LINUX)
class SettingsTest {
    @AfterEach
    void reset() {
        new Settings(false, "", "", "", "", "", false).save();
    }

    @Test
    void aSavedTokenGoesOnlyToItsOwnServerAndIntoNoScript(@TempDir Path folder) throws Exception {
        int port = PythonServer.shared().port();
        new Settings(true, " 127.0.0.1:" + port, PythonServer.TOKEN + "\n", "", "", "", false).save();
        assertFails("needs a token", () -> Sectio.builder().server("localhost:" + port).build().describe());

        var project = Slides.project(folder, "a.tif");
        Sectio.builder().build().segmentProject(project);

        assertThat(project.getImageList().getFirst().readImageData().getHistoryWorkflow().createScript())
                .contains("Sectio.builder()").doesNotContain(PythonServer.TOKEN, Integer.toString(port));
        assertThat(Settings.load().toString()).doesNotContain(PythonServer.TOKEN);
    }

    @Test
    void aTokenIsKeptWhereOnlyItsUserCanReadItEvenOneThatAnEarlierVersionSaved() throws Exception {
        Preferences saved = Preferences.userRoot().node("qupath.ext.sectio");
        saved.put("token", "the-secret");

        assertThat(Settings.load().token()).isEqualTo("the-secret");

        assertThat(saved.keys()).doesNotContain("token");
        assertThat(Files.getPosixFilePermissions(Settings.tokenFile()))
                .isEqualTo(PosixFilePermissions.fromString("rw-------"));
        assertThat(Settings.load().token()).isEqualTo("the-secret");
        reset();
        assertThat(Settings.tokenFile()).doesNotExist();
    }

    @Test
    void aPathMayBePastedWithQuotes() {
        assertThat(new Settings(false, null, null, null, " \"C:\\My env\" ", null, false).environment())
                .isEqualTo("C:\\My env");
    }
}
