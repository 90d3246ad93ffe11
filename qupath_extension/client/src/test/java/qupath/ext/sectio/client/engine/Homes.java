package qupath.ext.sectio.client.engine;

import java.nio.file.Path;
import java.util.Optional;

/** The settings for each way of getting an engine. */
final class Homes {
    private Homes() {
    }

    static EngineSettings plain(Path home) {
        return new EngineSettings(home, Optional.empty(), Optional.empty(), false);
    }

    static EngineSettings withEnvironment(Path home, Path environment) {
        return new EngineSettings(home, Optional.of(environment), Optional.empty(), false);
    }

    static EngineSettings withWheels(Path home, Path wheels) {
        return new EngineSettings(home, Optional.empty(), Optional.of(wheels), false);
    }
}
