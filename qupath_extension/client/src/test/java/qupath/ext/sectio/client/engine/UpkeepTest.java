package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.engine.Store.HeldFile;
import qupath.ext.sectio.client.support.Await;
import qupath.ext.sectio.client.support.Jvm;

/** Interrupted set-ups, new jars, damage, and two QuPaths on one folder. */
class UpkeepTest extends SetupFixture {

    private static final Payload NEW_CODE = Depot.payload("library==1", "# newer");
    private static final Payload NEW_LIBRARIES = Depot.payload("library==2", "");

    @ParameterizedTest
    @ValueSource(strings = {"Downloading the installer", "Installing the libraries", "Checking the engine"})
    void aCancelledSetupLeavesNothingAndCanBeRepeated(String stage) throws IOException {
        Engine engine = engine(FIRST_JAR);

        assertFails(Kind.CANCELLED, () -> engine.setUp(progress -> {
            if (progress.stage().equals(stage)) {
                engine.close();
            }
        }));
        assertThat(parts("libraries")).isEmpty();

        engine.setUp(Monitor.SILENT);
        assertThat(engine.pendingSetup()).isEmpty();
    }

    @Test
    void waitsForAnotherQupathAndRecoversWhenThatIsKilled() throws IOException {
        Process other = Jvm.start(OtherQupath.class, home, "libraries-" + FIRST_JAR.librariesId(false));
        try {
            assertThat(other.inputReader().readLine()).isEqualTo("setting up");
            Path remains = parts("libraries").getFirst();
            Engine engine = engine(FIRST_JAR);
            assertThat(engine.pendingSetup()).isPresent();

            engine.setUp(progress -> {
                if (progress.stage().startsWith("Waiting for another")) {
                    assertThat(depot.requests).isEmpty();
                    other.destroyForcibly();
                }
            });

            assertThat(other.isAlive()).isFalse();
            assertThat(remains).doesNotExist();
            assertThat(engine.pendingSetup()).isEmpty();
        } finally {
            other.destroyForcibly();
        }
    }

    @Test
    void twoSetupsAtOnceDownloadOnce() throws IOException {
        var other = Await.inBackground(() -> {
            engine(FIRST_JAR).setUp(Monitor.SILENT);
            return null;
        });
        engine(FIRST_JAR).setUp(Monitor.SILENT);
        other.join();

        assertThat(depot.requests).containsOnlyOnce(Depot.UV_WHEEL);
        assertThat(parts("libraries")).hasSize(1);
    }

    @Test
    void aNewJarWithTheSameLibrariesUpdatesWithoutAsking() throws IOException {
        engine(FIRST_JAR).setUp(Monitor.SILENT);
        depot.requests.clear();
        assertThat(engine(NEW_CODE).pendingSetup()).isEmpty();

        Installation updated = installWithoutConsent(NEW_CODE, Homes.plain(home));
        updated.release();

        assertThat(updated.directory().resolve("sectio/cli.py")).content().contains("newer");
        assertThat(parts("code")).containsExactly(updated.directory());
        assertThat(depot.requests).isEmpty();
    }

    @Test
    void newLibrariesNeedConsentAndSpareARunningEngineAndTrainedModels() throws IOException {
        engine(FIRST_JAR).setUp(Monitor.SILENT);
        Path model = Files.createDirectories(home.resolve("models/mine"));
        Installation running = installWithoutConsent(FIRST_JAR, Homes.plain(home));
        assertThat(engine(NEW_LIBRARIES).pendingSetup().orElseThrow().update()).isTrue();

        engine(NEW_LIBRARIES).setUp(Monitor.SILENT);
        assertThat(libraryVersion(running)).isEqualTo("1");

        running.release();
        Installation updated = installWithoutConsent(NEW_LIBRARIES, Homes.plain(home));
        updated.release();
        assertThat(libraryVersion(updated)).isEqualTo("2");
        assertThat(parts("libraries")).hasSize(1);
        assertThat(model).exists();
    }

    @Test
    void aFailedUpdateKeepsTheEarlierEngine() {
        engine(FIRST_JAR).setUp(Monitor.SILENT);

        assertFails(Kind.ENGINE_FAILED, () -> engine(Depot.payload("library==3", "")).setUp(Monitor.SILENT))
                .hasMessageContaining("library==3");
        assertThat(engine(FIRST_JAR).pendingSetup()).isEmpty();
    }

    @Test
    void damagedLibrariesAreSetUpAnew() throws IOException {
        Engine engine = engine(FIRST_JAR);
        engine.setUp(Monitor.SILENT);
        try (Stream<Path> files = Files.walk(parts("libraries").getFirst())) {
            Files.delete(files.filter(file -> file.endsWith("library.py")).findFirst().orElseThrow());
        }

        assertFails(Kind.ENGINE_FAILED, () -> engine.describe(Monitor.SILENT)).hasMessageContaining("damaged");
        assertThat(engine.pendingSetup()).isPresent();
    }

    @Test
    void damagedCodeCostsNoDownload() throws IOException {
        Engine engine = engine(FIRST_JAR);
        engine.setUp(Monitor.SILENT);
        Files.delete(parts("code").getFirst().resolve("sectio/cli.py"));

        assertFails(Kind.ENGINE_FAILED, () -> engine.describe(Monitor.SILENT)).hasMessageContaining("damaged");

        Installation mended = installWithoutConsent(FIRST_JAR, Homes.plain(home));
        mended.release();
        assertThat(mended.directory().resolve("sectio/cli.py")).exists();
    }

    /** Stays in the middle of a set-up until it is killed. */
    static final class OtherQupath {

        public static void main(String[] arguments) throws IOException {
            Path home = Path.of(arguments[0]);
            var store = new Store(home.resolve("engine"), new EngineLog(home.resolve("engine.log")));
            HeldFile lock = store.lock(Monitor.SILENT);
            try (lock) {
                Files.createFile(store.begin(arguments[1]).resolve("python"));
                System.out.println("setting up");
                System.in.read();
            }
        }
    }
}
