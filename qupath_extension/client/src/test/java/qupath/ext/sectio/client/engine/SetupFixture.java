package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Monitor;

/** An empty user folder with an awkward name, and a {@link Depot} to set up from. */
abstract class SetupFixture {

    static final Payload FIRST_JAR = Depot.payload("library==1", "");

    @TempDir
    Path temporary;
    Path home;
    Depot depot;

    @BeforeEach
    void openDepot() throws IOException {
        home = temporary.resolve("Zoë Müller, 病理 & co/sectio");
        depot = new Depot(temporary);
        depot.offer("library", "1");
        depot.offer("library", "2");
    }

    @AfterEach
    void closeDepot() throws IOException {
        depot.close();
    }

    Engine engine(Payload jar) {
        return engine(jar, Homes.plain(home));
    }

    Engine engine(Payload jar, EngineSettings settings) {
        return new Engine(settings, depot.host(), () -> jar, depot::uv);
    }

    /** Does what starting the engine does, short of running the server. */
    Installation installWithoutConsent(Payload jar, EngineSettings settings) throws IOException {
        var log = new EngineLog(home.resolve("engine.log"));
        return new Installer(settings, depot.host(), log, () -> jar, depot::uv).install(false, Monitor.SILENT);
    }

    List<Path> parts(String prefix) throws IOException {
        try (Stream<Path> entries = Files.list(home.resolve("engine"))) {
            return entries.filter(entry -> entry.getFileName().toString().startsWith(prefix)).toList();
        }
    }

    String libraryVersion(Installation installation) {
        return depot.host().ask(installation.python(), "-c", "import library; print(library.VERSION)").orElseThrow();
    }
}
