package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Version;
import qupath.ext.sectio.client.support.Await;
import qupath.ext.sectio.client.support.Jvm;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;

/** The life of the real server's process, from an existing environment. */
class EngineTest {

    @TempDir
    Path temporary;
    private Path home;
    private Engine engine;

    @BeforeEach
    void makeEngine() {
        home = temporary.resolve("Zoë Müller");
        engine = Engine.shared(Homes.withEnvironment(home, Python.VENV));
    }

    @AfterEach
    void closeEngine() {
        engine.close();
    }

    @Test
    void startsOnceOnDemandAndStaysWarmUntilClosed() {
        assertThat(engine.pendingSetup()).isEmpty();
        assertThat(engine.processHandle()).isEmpty();

        var other = Await.inBackground(() -> engine.describe(Monitor.SILENT));
        assertThat(engine.describe(Monitor.SILENT).canTrain()).isTrue();
        other.join();
        segment(Pictures.glass());

        assertThat(engine.logFile()).content(StandardCharsets.UTF_8).containsOnlyOnce("listening on");
        ProcessHandle process = engine.processHandle().orElseThrow();
        assertFails(Kind.CANCELLED, () -> segment(Pictures.glass().before(engine::close)));
        assertThat(process.isAlive()).isFalse();
    }

    @Test
    void aCrashInMidSlideIsReportedAndTheNextCallRestartsIt() {
        Pictures killing = Pictures.glass().before(() -> engine.processHandle().orElseThrow().destroyForcibly());

        assertFails(Kind.CONNECTION_LOST, () -> segment(killing))
                .hasMessageContainingAll("engine stopped", engine.logFile().toString());
        assertThat(segment(Pictures.glass()).models()).isNotEmpty();

        engine.processHandle().orElseThrow().destroyForcibly();
        assertThat(engine.describe(Monitor.SILENT).version()).isEqualTo(Version.current());
    }

    @Test
    void endsWhenItsParentIsKilled() throws IOException {
        Process parent = Jvm.start(DoomedQupath.class, home, Python.VENV);
        ProcessHandle server = ProcessHandle.of(Long.parseLong(parent.inputReader().readLine())).orElseThrow();
        try {
            assertThat(server.info().command()).isPresent();

            parent.destroyForcibly();

            // An orphan that nobody reaps still counts as alive, but it no longer has a program.
            Await.until(() -> !server.isAlive() || server.info().command().isEmpty());
        } finally {
            parent.destroyForcibly();
            server.destroyForcibly();
        }
    }

    @Test
    void aCancelledStartLeavesNoProcess() {
        Supplier<List<ProcessHandle>> engines = () -> ProcessHandle.current().descendants()
                .filter(child -> child.info().commandLine().orElse("").contains(temporary.toString())).toList();

        assertFails(Kind.CANCELLED, () -> engine.describe(Await.cancelledWhen(() -> Files.exists(engine.logFile()))));

        assertThat(engines.get()).isEmpty();
    }

    @Test
    void theTokenIsFreshAndShowsInNoCommandLogOrMessage() throws IOException {
        // The engine runs in its home, so this stands in for the server. It gives the token away as it fails.
        Files.writeString(Files.createDirectories(home).resolve("sectio.py"), """
                import os, sys
                with open("tokens", "a") as tokens, open("commands", "a") as commands:
                    print(os.environ["SECTIO_TOKEN"], file=tokens)
                    print(ascii(sys.orig_argv), file=commands)
                sys.exit("Bad luck with " + os.environ["SECTIO_TOKEN"])
                """);

        for (int start = 0; start < 2; start++) {
            assertFails(Kind.ENGINE_FAILED, () -> engine.describe(Monitor.SILENT))
                    .hasMessageContaining("Bad luck with <token>");
        }

        List<String> tokens = Files.readAllLines(home.resolve("tokens"));
        assertThat(tokens).hasSize(2).doesNotHaveDuplicates().allMatch(token -> token.length() >= 32);
        assertThat(Files.readString(engine.logFile())).contains("Bad luck").doesNotContain(tokens);
        assertThat(Files.readString(home.resolve("commands"))).doesNotContain(tokens);
    }

    @Test
    void anEnvironmentThatCannotServeSaysWhy() {
        Path bare = temporary.resolve("bare");
        Engine elsewhere = Engine.shared(Homes.withEnvironment(home, bare));
        assertFails(Kind.ENGINE_FAILED, () -> elsewhere.describe(Monitor.SILENT)).hasMessageContaining("no Python in");

        Python.run("import sys, venv; venv.create(sys.argv[1])", bare);

        assertFails(Kind.ENGINE_FAILED, () -> elsewhere.describe(Monitor.SILENT))
                .hasMessageContaining("Install Sectio " + Version.current());
    }

    private SlideResult segment(PixelSource pixels) {
        return engine.segment(pixels, Options.DEFAULTS, Scope.WHOLE_SLIDE, Monitor.SILENT);
    }

    /** Starts an engine, prints its process id, and waits to be killed. */
    static final class DoomedQupath {

        public static void main(String[] arguments) throws IOException {
            var engine = Engine.shared(Homes.withEnvironment(Path.of(arguments[0]), Path.of(arguments[1])));
            engine.describe(Monitor.SILENT);
            System.out.println(engine.processHandle().orElseThrow().pid());
            System.in.read();
        }
    }
}
