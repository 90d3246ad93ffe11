package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;
import static qupath.ext.sectio.client.support.Failures.assertCancelled;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.rpc.Server;
import qupath.ext.sectio.client.support.Await;
import qupath.ext.sectio.client.support.Jvm;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;
import qupath.ext.sectio.client.support.Requests;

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
        var other = Await.inBackground(() -> server(engine));
        assertThat(server(engine)).isSameAs(other.join());
        segment(Pictures.glass());
        assertThat(home.resolve("engine.log")).content(StandardCharsets.UTF_8).containsOnlyOnce("listening on");
        assertThat(processes(home)).isNotEmpty();
        engine.close();
        assertThat(processes(home)).isEmpty();
    }

    @Test
    void aCrashInMidSlideIsReportedAndTheNextCallRestartsIt() {
        Pictures killing = Pictures.glass().before(() -> processes(home).forEach(ProcessHandle::destroyForcibly));
        assertFails("engine stopped", () -> segment(killing)).hasMessageContaining("engine.log");
        assertThat(segment(Pictures.glass()).models()).isNotEmpty();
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
        assertCancelled(() -> engine.server(null, Await.cancelledWhen(() -> !processes(home).isEmpty())));
        assertThat(processes(home)).isEmpty();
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
            assertFails("Bad luck with <token>", () -> server(engine));
        }

        List<String> tokens = Files.readAllLines(home.resolve("tokens"));
        assertThat(tokens).hasSize(2).doesNotHaveDuplicates().allMatch(token -> token.length() >= 32);
        assertThat(Files.readString(home.resolve("engine.log"))).contains("Bad luck").doesNotContain(tokens);
        assertThat(Files.readString(home.resolve("commands"))).doesNotContain(tokens);
    }

    @Test
    void anEnvironmentThatCannotServeSaysWhy() {
        Path bare = temporary.resolve("bare");
        Engine elsewhere = Engine.shared(Homes.withEnvironment(home, bare));
        assertFails("no Python in", () -> server(elsewhere));

        Python.run("import sys, venv; venv.create(sys.argv[1])", bare);

        assertFails("Install Sectio " + Jar.VERSION, () -> server(elsewhere));
    }

    private SlideResult segment(PixelSource pixels) {
        return server(engine).segment(pixels, Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT);
    }

    static Server server(Engine engine) {
        return engine.server(plan -> fail("An existing environment needs no download."), Monitor.SILENT);
    }

    private static List<ProcessHandle> processes(Path home) {
        return ProcessHandle.current().descendants().filter(child ->
                child.info().commandLine().orElse("").contains(home.getParent().toString())).toList();
    }

    /** Starts an engine, prints its process id, and waits to be killed. */
    static final class DoomedQupath {

        public static void main(String[] arguments) throws IOException {
            var engine = Engine.shared(Homes.withEnvironment(Path.of(arguments[0]), Path.of(arguments[1])));
            server(engine);
            System.out.println(ProcessHandle.current().children().findAny().orElseThrow().pid());
            System.in.read();
        }
    }
}
