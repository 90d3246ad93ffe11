package qupath.ext.sectio.client.engine;

import java.nio.file.Path;
import java.util.Optional;

/**
 * Where the engine lives.
 *
 * @param home a folder of Sectio's own, for the environment, the log and trained models
 * @param environment an existing Python environment that has Sectio, or its python program; nothing is then installed
 * @param wheels a folder of wheels to install from; nothing is then downloaded
 * @param gpu whether to download the far larger PyTorch that uses an NVIDIA card
 */
public record EngineSettings(Path home, Optional<Path> environment, Optional<Path> wheels, boolean gpu) {

    /** Makes the paths absolute. */
    public EngineSettings {
        home = home.toAbsolutePath();
        environment = environment.map(Path::toAbsolutePath);
        wheels = wheels.map(Path::toAbsolutePath);
    }

    EngineLog log() {
        return new EngineLog(home.resolve("engine.log"));
    }
}
