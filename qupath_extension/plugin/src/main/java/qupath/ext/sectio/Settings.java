package qupath.ext.sectio;

import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.prefs.BackingStoreException;
import java.util.prefs.Preferences;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.client.engine.Engine;
import qupath.ext.sectio.client.engine.EngineSettings;
import qupath.ext.sectio.client.rpc.RemoteServer;
import qupath.lib.common.GeneralTools;

/**
 * Where Sectio runs: in a private engine on this computer, or on a shared server. An empty text means "not set".
 *
 * @param isShared whether the shared server is used, and not the private engine
 * @param address the shared server's "host:port"
 * @param token the shared server's; if empty, SECTIO_TOKEN is used
 * @param caFile the certificates that a shared server's is checked against
 * @param environment an existing Python environment with Sectio, to use in place of a download
 * @param wheels a folder of wheels to set the engine up from, in place of a download
 */
public record Settings(
        boolean isShared, String address, String token, String caFile, String environment, String wheels) {
    /** Apart from QuPath's own, so that they outlast its upgrades, and its exported preferences hold no token. */
    private static final String NODE = "qupath.ext.sectio";

    /** Takes null for an empty text, and paths with the quotes that Windows copies them with. */
    public Settings {
        address = Objects.requireNonNullElse(address, "").strip();
        token = Objects.requireNonNullElse(token, "").strip();
        caFile = unquoted(caFile);
        environment = unquoted(environment);
        wheels = unquoted(wheels);
    }

    /** Returns this user's saved settings. */
    public static Settings load() {
        Preferences saved = Preferences.userRoot().node(NODE);
        return new Settings(saved.getBoolean("shared", false), saved.get("address", ""), saved.get("token", ""),
                saved.get("caFile", ""), saved.get("environment", ""), saved.get("wheels", ""));
    }

    /** Saves them for the interface and for every script of this user. */
    public void save() {
        Preferences saved = Preferences.userRoot().node(NODE);
        Map.of("address", address, "token", token, "caFile", caFile, "environment", environment, "wheels", wheels)
                .forEach(saved::put);
        saved.putBoolean("shared", isShared);
        try {
            saved.flush();
        } catch (BackingStoreException e) {
            throw new SectioException(Kind.INVALID_INPUT, "The settings could not be saved (" + e + ").", e);
        }
    }

    /** Returns the private engine, which is not started until it is used. */
    public Engine engine() {
        return Engine.shared(new EngineSettings(userFolder().resolve("sectio"), path(environment), path(wheels)));
    }

    @Override
    public String toString() {
        return isShared() ? "the server at " + address : "the engine on this computer";
    }

    Server server() {
        if (!isShared()) {
            return engine();
        }
        String secret = token.isEmpty() ? System.getenv("SECTIO_TOKEN") : token;
        return RemoteServer.connect(address, secret, path(caFile).orElse(null));
    }

    /** Reads QuPath's preference directly, since its own class for that needs JavaFX. */
    private static Path userFolder() {
        var version = GeneralTools.getSemanticVersion();
        String series = version == null ? "0.6" : version.getMajor() + "." + version.getMinor();
        String node = System.getProperty("qupath.prefs.name", "io.github.qupath/" + series);
        return path(Preferences.userRoot().node(node).get("userPath", "").strip())
                .orElse(Path.of(System.getProperty("user.home"), "QuPath", "v" + series));
    }

    private static Optional<Path> path(String text) {
        try {
            return Optional.of(text).filter(found -> !found.isEmpty()).map(Path::of);
        } catch (InvalidPathException e) {
            throw new SectioException(Kind.INVALID_INPUT, text + " is not the path of a file or folder.", e);
        }
    }

    private static String unquoted(String path) {
        return Objects.requireNonNullElse(path, "").strip().replaceAll("^\"(.*)\"$", "$1");
    }
}
