package qupath.ext.sectio.client.engine;

import com.google.common.base.Throwables;
import com.google.common.hash.Hashing;
import com.google.common.io.ByteStreams;
import com.google.gson.Gson;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.engine.Host.Platform;

/** One pinned build of uv: its own wheel, which is a zip file with the program inside. */
record UvRelease(URI address, String sha256, long bytes) {

    /** Returns the one in uv.json, which has the addresses and checksums that PyPI lists. */
    static UvRelease pinned(Platform platform) {
        var pins = JsonParser.parseString(Jar.text(UvRelease.class, "uv.json")).getAsJsonObject();
        return new Gson().fromJson(pins.get(platform.name()), UvRelease.class);
    }

    String fileName() {
        return address.getPath().substring(address.getPath().lastIndexOf('/') + 1);
    }

    /** Downloads it from the mirror, if there is one, and returns it only if the checksum is right. */
    byte[] download(Network network, Monitor monitor) {
        String host = network.mirror().orElse(address).getHost();
        var received = new ByteArrayOutputStream();
        var transfer = new FutureTask<>(() -> {
            try (InputStream stream = network.open(locate(network)).getInputStream()) {
                return ByteStreams.limit(stream, bytes).transferTo(received);
            }
        });
        // Only on a virtual thread can a stalled connection be interrupted.
        Thread.startVirtualThread(transfer);
        try {
            monitor.waitUntil(() -> {
                monitor.report(new Progress("Downloading the installer", (double) received.size() / bytes));
                return transfer.isDone();
            });
        } finally {
            transfer.cancel(true);
        }
        if (transfer.state() == Future.State.FAILED) {
            Throwable cause = Throwables.getRootCause(transfer.exceptionNow());
            throw new SectioException(
                    "The installer could not be downloaded from " + host + " (" + cause + "). " + Uv.NETWORK_ADVICE);
        }
        return checked(received.toByteArray(), "The download from " + host, Uv.NETWORK_ADVICE);
    }

    /** Reads it from a folder of wheels, and returns it only if the checksum is right. */
    byte[] readFrom(Path folder) throws IOException {
        Path file = folder.resolve(fileName());
        if (!Files.isRegularFile(file)) {
            throw new SectioException("The folder of wheels, " + folder + ", lacks the installer, "
                    + fileName() + ". Add that file from PyPI, or install uv.");
        }
        return checked(Files.readAllBytes(file), "The file in " + folder, "Fetch it again from PyPI.");
    }

    private byte[] checked(byte[] wheel, String origin, String advice) {
        if (!Hashing.sha256().hashBytes(wheel).toString().equals(sha256)) {
            throw new SectioException(origin + " is not the expected " + fileName()
                    + ": its checksum differs, so it was not used. " + advice);
        }
        return wheel;
    }

    /** A mirror keeps its files where it likes, and links to them from the package's page. */
    private URI locate(Network network) throws IOException {
        if (network.mirror().isEmpty()) {
            return address;
        }
        // Without its password, which Java's errors would repeat.
        URI page = URI.create(network.mirror().get().resolve("uv/").toString().replaceFirst("//[^/]*@", "//"));
        URLConnection connection = network.open(page);
        connection.setRequestProperty("Accept", "text/html");
        try (InputStream stream = connection.getInputStream()) {
            Matcher link = Pattern.compile("href=[\"']([^\"'#]*" + Pattern.quote(fileName()) + "[^\"'#]*)")
                    .matcher(new String(stream.readAllBytes(), StandardCharsets.UTF_8));
            if (!link.find()) {
                throw new FileNotFoundException("it does not list " + fileName());
            }
            return URI.create(connection.getURL().toString()).resolve(link.group(1).replace("&amp;", "&"));
        }
    }
}
