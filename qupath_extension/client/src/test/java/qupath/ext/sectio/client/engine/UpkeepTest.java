package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertCancelled;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.support.Jvm;

/** Interrupted set-ups, new jars, damage, and two QuPaths on one folder. */
class UpkeepTest extends SetupFixture {

    private static final Payload NEW_CODE = Depot.payload("library==1", "# newer");
    private static final Payload NEW_LIBRARIES = Depot.payload("library==2", "");

    @ParameterizedTest
    @ValueSource(strings = {"Downloading the installer", "Installing the libraries", "Checking the engine"})
    void aCancelledSetupLeavesNothingAndCanBeRepeated(String stage) throws IOException {
        var stages = new ArrayList<String>();
        assertCancelled(() ->
                setUp(FIRST_JAR, Monitor.of(now -> stages.add(now.stage()), () -> stages.contains(stage))));
        assertThat(parts("libraries")).isEmpty();
        assertThat(libraryVersion(setUp(FIRST_JAR))).isEqualTo("1");
    }

    @Test
    void waitsForAnotherQupathAndRecoversWhenThatIsKilled() throws IOException {
        Process other = Jvm.start(OtherQupath.class, home, FIRST_JAR.librariesName(false));
        try {
            assertThat(other.inputReader().readLine()).isEqualTo("setting up");
            Path remains = parts("libraries").getFirst();
            setUp(FIRST_JAR, progress -> {
                if (progress.stage().startsWith("Waiting for another")) {
                    assertThat(depot.requests).isEmpty();
                    other.destroyForcibly();
                }
            });

            assertThat(other.isAlive()).isFalse();
            assertThat(remains).doesNotExist();
            assertThat(parts("libraries")).hasSize(1);
        } finally {
            other.destroyForcibly();
        }
    }

    @Test
    void twoSetupsAtOnceDownloadOnce() throws Exception {
        var other = new FutureTask<>(() -> setUp(FIRST_JAR));
        Thread.startVirtualThread(other);
        setUp(FIRST_JAR);
        other.get();

        assertThat(depot.requests).containsOnlyOnce(Depot.UV_WHEEL);
        assertThat(parts("libraries")).hasSize(1);
    }

    @Test
    void aNewJarWithTheSameLibrariesUpdatesWithoutAsking() throws IOException {
        setUp(FIRST_JAR);
        depot.requests.clear();
        Installation updated = setUp(NEW_CODE);
        assertThat(updated.directory().resolve("sectio/cli.py")).content().contains("newer");
        assertThat(parts("code")).containsExactly(updated.directory());
        assertThat(asked).hasSize(1);
        assertThat(depot.requests).isEmpty();
    }

    @Test
    void newLibrariesNeedConsentAndSpareARunningEngineAndTrainedModels() throws IOException {
        Installation running = installer(FIRST_JAR, Homes.plain(home)).install(asked::add, Monitor.SILENT);
        Path model = Files.createDirectories(home.resolve("models/mine"));
        setUp(NEW_LIBRARIES);
        assertThat(asked).extracting(SetupPlan::update).containsExactly(false, true);
        assertThat(libraryVersion(running)).isEqualTo("1");

        running.release().run();
        assertThat(libraryVersion(setUp(NEW_LIBRARIES))).isEqualTo("2");
        assertThat(parts("libraries")).hasSize(1);
        assertThat(model).exists();
    }

    @Test
    void anEngineOfAnotherQupathIsSparedUntilThatIsKilled() throws IOException {
        Installation theirs = setUp(FIRST_JAR);
        Process other = Jvm.start(OtherQupath.class, home);
        try {
            assertThat(other.inputReader().readLine()).isEqualTo("running");
            setUp(NEW_LIBRARIES);
            assertThat(libraryVersion(theirs)).isEqualTo("1");
        } finally {
            other.destroyForcibly().onExit().join();
        }
        setUp(NEW_LIBRARIES);
        assertThat(parts("libraries")).hasSize(1);
    }

    @Test
    void aFailedUpdateKeepsTheEarlierEngine() throws IOException {
        Path python = setUp(FIRST_JAR).python();
        assertFails("library==3", () -> setUp(Depot.payload("library==3", "")));
        assertThat(setUp(FIRST_JAR).python()).isEqualTo(python);
    }

    @Test
    void damagedLibrariesAreSetUpAnew() throws IOException {
        setUp(FIRST_JAR);
        try (Stream<Path> files = Files.walk(parts("libraries").getFirst())) {
            Files.delete(files.filter(file -> file.endsWith("library.py")).findFirst().orElseThrow());
        }
        assertFails("damaged", () -> start(FIRST_JAR, Homes.plain(home)));
        assertThat(libraryVersion(setUp(FIRST_JAR))).isEqualTo("1");
        assertThat(asked).hasSize(2);
    }

    @Test
    void damagedCodeCostsNoDownload() throws IOException {
        Files.delete(setUp(FIRST_JAR).directory().resolve("sectio/cli.py"));
        assertFails("damaged", () -> start(FIRST_JAR, Homes.plain(home)));
        assertThat(setUp(FIRST_JAR).directory().resolve("sectio/cli.py")).exists();
        assertThat(asked).hasSize(1);
    }

    /** Stays in the middle of setting up the part that it is given, or else holds a lease, until it is killed. */
    static final class OtherQupath {
        public static void main(String[] arguments) throws IOException {
            var store = new Store(Homes.plain(Path.of(arguments[0])), Monitor.SILENT);
            if (arguments.length > 1) {
                Files.createFile(store.begin(arguments[1]).resolve("python"));
                System.out.println("setting up");
            } else {
                store.lease();
                store.close();
                System.out.println("running");
            }
            System.in.read();
        }
    }
}
