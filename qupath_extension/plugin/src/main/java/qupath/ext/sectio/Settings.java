package qupath.ext.sectio;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.AclEntry;
import java.nio.file.attribute.AclEntryPermission;
import java.nio.file.attribute.AclEntryType;
import java.nio.file.attribute.AclFileAttributeView;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.prefs.BackingStoreException;
import java.util.prefs.Preferences;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.engine.Engine;
import qupath.ext.sectio.client.engine.EngineSettings;
import qupath.ext.sectio.client.engine.SetupPlan;
import qupath.ext.sectio.client.rpc.Server;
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
 * @param gpu whether the engine is set up for an NVIDIA card
 */
public record Settings(
        boolean isShared, String address, String token, String caFile, String environment, String wheels, boolean gpu) {
    /** Apart from QuPath's own, so that they outlast its upgrades. */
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
        var settings = new Settings(saved.getBoolean("shared", false), saved.get("address", ""),
                saved.get("token", savedToken()), saved.get("caFile", ""), saved.get("environment", ""),
                saved.get("wheels", ""), saved.getBoolean("gpu", false));
        // 0.2.0 kept the token among the preferences, which other accounts can often read.
        if (saved.get("token", null) != null) {
            settings.save();
        }
        return settings;
    }

    /** Saves them for the interface and for every script of this user. Only this user can read the token's file. */
    public void save() {
        Preferences saved = Preferences.userRoot().node(NODE);
        try {
            saveToken();
            Map.of("address", address, "caFile", caFile, "environment", environment, "wheels", wheels)
                    .forEach(saved::put);
            saved.putBoolean("shared", isShared);
            saved.putBoolean("gpu", gpu);
            saved.remove("token");
            saved.flush();
        } catch (IOException | BackingStoreException e) {
            throw new SectioException("The settings could not be saved (" + e + ").", e);
        }
    }

    /** Returns the private engine, which is not started until it is used. */
    public Engine engine() {
        return Engine.shared(new EngineSettings(userFolder().resolve("sectio"), path(environment), path(wheels), gpu));
    }

    @Override
    public String toString() {
        return isShared() ? "the server at " + address : "the engine on this computer";
    }

    Server server(Consumer<SetupPlan> consent, Monitor monitor) {
        return !isShared ? engine().server(consent, monitor)
                : Server.connect(address, token.isEmpty() ? System.getenv("SECTIO_TOKEN") : token, path(caFile));
    }

    /** Not in QuPath's user folder, which a lab may share. */
    static Path tokenFile() {
        return Path.of(System.getProperty("user.home"), ".sectio", "token");
    }

    private static String savedToken() {
        try {
            return Files.exists(tokenFile()) ? Files.readString(tokenFile()) : "";
        } catch (IOException e) {
            throw new SectioException(tokenFile() + " cannot be read. Delete it (" + e + ").", e);
        }
    }

    private void saveToken() throws IOException {
        if (token.isEmpty()) {
            Files.deleteIfExists(tokenFile());
            return;
        }
        // A temporary file is its owner's alone, but on Windows, where it inherits its folder's rights.
        Path draft = Files.createTempFile(Files.createDirectories(tokenFile().getParent()), "token", "");
        try {
            var rights = Files.getFileAttributeView(draft, AclFileAttributeView.class);
            if (rights != null) {
                rights.setAcl(List.of(AclEntry.newBuilder().setType(AclEntryType.ALLOW).setPrincipal(rights.getOwner())
                        .setPermissions(AclEntryPermission.values()).build()));
            }
            Files.move(Files.writeString(draft, token), tokenFile(), StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(draft);
        }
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
            throw new SectioException(text + " is not the path of a file or folder.", e);
        }
    }

    private static String unquoted(String path) {
        return Objects.requireNonNullElse(path, "").strip().replaceAll("^\"(.*)\"$", "$1");
    }
}
