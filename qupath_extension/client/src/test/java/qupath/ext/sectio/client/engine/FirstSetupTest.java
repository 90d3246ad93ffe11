package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.engine.SetupPlan.TorchBuild;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;

/** From a jar and an empty folder to a working engine, with the real uv. */
class FirstSetupTest extends SetupFixture {

    @Test
    void asksThenSetsUpThenSegments() throws IOException {
        try (Engine engine = engine(depot.realPayload())) {
            SetupPlan plan = engine.pendingSetup().orElseThrow();
            assertThat(plan.update()).isFalse();
            assertThat(plan.description()).contains("PyTorch", "the installer uv", home.toString());
            assertFails(Kind.SETUP_NEEDED, () -> engine.describe(Monitor.SILENT)).hasMessage(plan.description());
            assertThat(depot.requests).isEmpty();

            var stages = new ArrayList<String>();
            engine.setUp(progress -> stages.add(progress.stage()));

            assertThat(stages).containsSubsequence("Downloading the installer", "Setting up Python",
                    "Installing the libraries", "Checking the engine");
            assertThat(engine.pendingSetup()).isEmpty();
            assertThat(parts("scratch")).isEmpty();
            assertThat(engine.segment(Pictures.glass(), Options.DEFAULTS, Scope.WHOLE_SLIDE, Monitor.SILENT).models())
                    .extracting(Model::name).containsExactly("tissue");
        }
    }

    @Test
    void aChangedDownloadIsNeverRun() throws IOException {
        byte[] changed = depot.files.get(Depot.UV_WHEEL).clone();
        changed[10] ^= 1;
        depot.files.put(Depot.UV_WHEEL, changed);

        assertFails(Kind.ENGINE_FAILED, () -> engine(FIRST_JAR).setUp(Monitor.SILENT)).hasMessageContaining("checksum");
        assertThat(depot.requests).containsExactly("simple/uv/", Depot.UV_WHEEL);
        assertThat(parts("scratch")).isEmpty();
    }

    @Test
    void aBlockedDownloadNamesTheAlternatives() {
        depot.files.remove(Depot.UV_WHEEL);

        assertFails(Kind.ENGINE_FAILED, () -> engine(FIRST_JAR).setUp(Monitor.SILENT))
                .hasMessageContainingAll("could not be downloaded", "folder of wheels");
    }

    @Test
    void anInstalledUvIsUsed() {
        depot.variables.merge("PATH", File.pathSeparator + Python.program("uv").getParent(), String::concat);
        Engine engine = engine(FIRST_JAR);
        assertThat(engine.pendingSetup().orElseThrow().description()).doesNotContain("the installer uv");

        engine.setUp(Monitor.SILENT);

        assertThat(engine.pendingSetup()).isEmpty();
        assertThat(depot.requests).isNotEmpty().doesNotContain(Depot.UV_WHEEL);
    }

    @Test
    void torchComesFromPypiIfItsOwnIndexIsOutOfReach() throws IOException {
        depot.offer("torch", "1");
        assumeThat(TorchBuild.choose(depot.host(), false)).isEqualTo(TorchBuild.CPU);
        Engine engine = engine(Depot.payload("torch==1", ""));

        engine.setUp(Monitor.SILENT);

        assertThat(Files.readString(engine.logFile())).contains("--torch-backend cpu", "torch comes from PyPI");
        assertThat(engine.pendingSetup()).isEmpty();
    }

    @Test
    void aFolderOfWheelsNeedsNeitherConsentNorNetwork() throws IOException {
        var settings = Homes.withWheels(home, depot.copyTo(temporary.resolve("wheels, für 100% #1")));
        assertThat(engine(FIRST_JAR, settings).pendingSetup()).isEmpty();

        Installation installation = installWithoutConsent(FIRST_JAR, settings);
        installation.release();

        assertThat(libraryVersion(installation)).isEqualTo("1");
        assertThat(depot.requests).isEmpty();
    }

    @Test
    void anIncompleteFolderOfWheelsNamesWhatItLacks() throws IOException {
        Path wheels = depot.copyTo(temporary.resolve("wheels"));
        Engine engine = engine(Depot.payload("absent==1", ""), Homes.withWheels(home, wheels));

        assertFails(Kind.ENGINE_FAILED, () -> engine.describe(Monitor.SILENT))
                .hasMessageContainingAll("absent", wheels.toString());
        Files.delete(wheels.resolve(Depot.UV_WHEEL));
        assertFails(Kind.ENGINE_FAILED, () -> engine.describe(Monitor.SILENT)).hasMessageContaining(Depot.UV_WHEEL);
        MoreFiles.deleteRecursively(wheels, RecursiveDeleteOption.ALLOW_INSECURE);
        assertFails(Kind.ENGINE_FAILED, () -> engine.describe(Monitor.SILENT)).hasMessageContaining("does not exist");
    }

    @Test
    void librariesThatDoNotLoadDoNotCount() {
        Engine engine = engine(Depot.payload("library==1", "raise OSError('DLL load failed')"));

        assertFails(Kind.ENGINE_FAILED, () -> engine.setUp(Monitor.SILENT))
                .hasMessageContainingAll("DLL load failed", "Visual C++");
        assertThat(engine.pendingSetup()).isPresent();
    }

    @Test
    void aFolderThatCannotBeMadeIsNamed() throws IOException {
        Files.createFile(home.getParent());

        assertFails(Kind.ENGINE_FAILED, () -> engine(FIRST_JAR).setUp(Monitor.SILENT))
                .hasMessageContaining(home.toString());
    }
}
