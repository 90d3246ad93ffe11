package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.rpc.Server;

/** An empty user folder with an awkward name, and a {@link Depot} to set up from. */
abstract class SetupFixture {

    static final Payload FIRST_JAR = Depot.payload("library==1", "");

    @TempDir
    Path temporary;
    Path home;
    Depot depot;
    /** Each download that consent was asked for. */
    final List<SetupPlan> asked = new CopyOnWriteArrayList<>();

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

    Installer installer(Payload jar, EngineSettings settings) {
        return new Installer(settings, depot.host(),
                new Payload(jar.python(), jar.requirements(), jar.wheel(), depot::uv));
    }

    /** Does what starting the engine does, short of running the server, and agrees to any download. */
    Installation setUp(Payload jar, Monitor monitor) throws IOException {
        Installation installation = installer(jar, Homes.plain(home)).install(asked::add, monitor);
        installation.release().run();
        return installation;
    }

    Installation setUp(Payload jar) throws IOException {
        return setUp(jar, Monitor.SILENT);
    }

    Server start(Payload jar, EngineSettings settings) {
        return new Engine(installer(jar, settings)).server(asked::add, Monitor.SILENT);
    }

    String log() throws IOException {
        return Files.readString(home.resolve("engine.log"));
    }

    List<Path> parts(String prefix) throws IOException {
        try (Stream<Path> entries = Files.list(home.resolve("engine"))) {
            return entries.filter(entry -> entry.getFileName().toString().startsWith(prefix)).toList();
        }
    }

    String libraryVersion(Installation installation) {
        return depot.host().ask(installation.python(), "-c", "import library; print(library.VERSION)");
    }
}
