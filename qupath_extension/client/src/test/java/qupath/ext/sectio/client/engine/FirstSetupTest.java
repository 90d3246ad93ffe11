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
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;
import qupath.ext.sectio.client.support.Requests;

/** From a jar and an empty folder to a working engine, with the real uv. */
class FirstSetupTest extends SetupFixture {

    @Test
    void asksThenSetsUpThenSegments() throws IOException {
        try (var engine = new Engine(installer(depot.realPayload(), Homes.plain(home)))) {
            assertFails("the installer uv", () -> engine.server(plan -> {
                throw new SectioException(plan.description());
            }, Monitor.SILENT)).hasMessageContainingAll("PyTorch", home.toString());
            assertThat(depot.requests).isEmpty();

            var stages = new ArrayList<String>();
            engine.server(asked::add, progress -> stages.add(progress.stage()));
            assertThat(stages).containsSubsequence("Downloading the installer", "Setting up Python",
                    "Installing the libraries", "Checking the engine");
            assertThat(parts("scratch")).isEmpty();
            assertThat(engine.server(asked::add, Monitor.SILENT)
                    .segment(Pictures.glass(), Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT).models())
                    .extracting(Model::name).containsExactly("tissue");
            assertThat(asked).extracting(SetupPlan::update).containsExactly(false);
        }
    }

    @Test
    void aChangedDownloadIsNeverRun() throws IOException {
        byte[] changed = depot.files.get(Depot.UV_WHEEL).clone();
        changed[10] ^= 1;
        depot.files.put(Depot.UV_WHEEL, changed);

        assertFails("checksum", () -> setUp(FIRST_JAR));
        assertThat(depot.requests).containsExactly("simple/uv/", Depot.UV_WHEEL);
        assertThat(parts("scratch")).isEmpty();
    }

    @Test
    void aBlockedDownloadNamesTheAlternatives() {
        depot.files.remove(Depot.UV_WHEEL);

        assertFails("could not be downloaded", () -> setUp(FIRST_JAR))
                .hasMessageContaining("folder of wheels");
    }

    @Test
    void anInstalledUvIsUsed() throws IOException {
        depot.variables.merge("PATH", File.pathSeparator + Python.program("uv").getParent(), String::concat);
        assertThat(libraryVersion(setUp(FIRST_JAR))).isEqualTo("1");
        assertThat(asked.getFirst().description()).doesNotContain("the installer uv");
        assertThat(depot.requests).isNotEmpty().doesNotContain(Depot.UV_WHEEL);
    }

    @Test
    void torchComesFromPypiIfItsOwnIndexIsOutOfReach() throws IOException {
        depot.offer("torch", "1");
        assumeThat(depot.host().torchBackend(false)).contains("cpu");
        assertThat(libraryVersion(setUp(Depot.payload("torch==1", "")))).isEqualTo("1");
        assertThat(log()).contains("--torch-backend cpu", "torch comes from PyPI");
    }

    @Test
    void aFolderOfWheelsNeedsNeitherConsentNorNetwork() throws IOException {
        var settings = Homes.withWheels(home, depot.copyTo(temporary.resolve("wheels, für 100% #1")));
        assertThat(libraryVersion(installer(FIRST_JAR, settings).install(asked::add, Monitor.SILENT))).isEqualTo("1");
        assertThat(asked).isEmpty();
        assertThat(depot.requests).isEmpty();
    }

    @Test
    void anIncompleteFolderOfWheelsNamesWhatItLacks() throws IOException {
        Path wheels = depot.copyTo(temporary.resolve("wheels"));
        Payload jar = Depot.payload("absent==1", "");

        assertFails("absent", () -> start(jar, Homes.withWheels(home, wheels)))
                .hasMessageContaining(wheels.toString());
        Files.delete(wheels.resolve(Depot.UV_WHEEL));
        assertFails(Depot.UV_WHEEL, () -> start(jar, Homes.withWheels(home, wheels)));
        MoreFiles.deleteRecursively(wheels, RecursiveDeleteOption.ALLOW_INSECURE);
        assertFails("does not exist", () -> start(jar, Homes.withWheels(home, wheels)));
    }

    @Test
    void librariesThatDoNotLoadDoNotCount() throws IOException {
        assertFails("DLL load failed", () -> setUp(Depot.payload("library==1", "raise OSError('DLL load failed')")))
                .hasMessageContaining("Visual C++");
        assertThat(parts("libraries")).isEmpty();
    }

    @Test
    void aFolderThatCannotBeMadeIsNamed() throws IOException {
        Files.createFile(home.getParent());

        assertFails(home.toString(), () -> start(FIRST_JAR, Homes.plain(home)));
    }
}
