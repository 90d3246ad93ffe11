package qupath.ext.sectio.client.engine;

import com.google.common.base.Throwables;
import com.google.common.hash.Hashing;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.engine.Host.Platform;

/** One pinned build of uv: its own wheel, which is a zip file with the program inside. */
record UvRelease(URI address, String sha256, long bytes) {

    static UvRelease pinned(Platform platform) {
        var pins = new Properties();
        try (InputStream stream = UvRelease.class.getResourceAsStream("uv.properties")) {
            pins.load(stream);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new UvRelease(URI.create(pins.getProperty(platform + ".address")),
                pins.getProperty(platform + ".sha256"), Long.parseLong(pins.getProperty(platform + ".bytes")));
    }

    String fileName() {
        return address.getPath().substring(address.getPath().lastIndexOf('/') + 1);
    }

    /** Downloads it from the mirror, if there is one, and returns it only if the checksum is right. */
    byte[] download(Network network, Monitor monitor) {
        String host = network.mirror().orElse(address).getHost();
        var received = new AtomicInteger();
        var abandoned = new AtomicBoolean();
        // On a thread of its own, since a stalled connection cannot be interrupted.
        var transfer = CompletableFuture.supplyAsync(() -> fetch(network, received, abandoned),
                work -> Thread.ofPlatform().name("sectio-download").daemon().start(work));
        try {
            Waiting.until(() -> {
                double fraction = Math.min(1, received.doubleValue() / bytes);
                monitor.report(new Progress("Downloading the installer", fraction, 0));
                return transfer.isDone();
            }, monitor);
        } finally {
            abandoned.set(true);
        }
        if (transfer.isCompletedExceptionally()) {
            Throwable cause = Throwables.getRootCause(transfer.exceptionNow());
            throw new SectioException(Kind.ENGINE_FAILED, "The installer could not be downloaded from "
                    + host + " (" + cause + "). " + Uv.NETWORK_ADVICE, cause);
        }
        return checked(transfer.resultNow(), "The download from " + host, Uv.NETWORK_ADVICE);
    }

    /** Reads it from a folder of wheels, and returns it only if the checksum is right. */
    byte[] readFrom(Path folder) throws IOException {
        Path file = folder.resolve(fileName());
        if (!Files.isRegularFile(file)) {
            throw new SectioException(Kind.ENGINE_FAILED, "The folder of wheels, " + folder + ", lacks the installer, "
                    + fileName() + ". Add that file from PyPI, or install uv.");
        }
        return checked(Files.readAllBytes(file), "The file in " + folder, "Fetch it again from PyPI.");
    }

    private byte[] checked(byte[] wheel, String origin, String advice) {
        if (!Hashing.sha256().hashBytes(wheel).toString().equals(sha256)) {
            throw new SectioException(Kind.ENGINE_FAILED, origin + " is not the expected " + fileName()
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

    private byte[] fetch(Network network, AtomicInteger received, AtomicBoolean abandoned) {
        try {
            try (InputStream stream = network.open(locate(network)).getInputStream()) {
                var content = new ByteArrayOutputStream();
                byte[] piece;
                do {
                    piece = stream.readNBytes(1 << 16);
                    content.write(piece);
                } while (piece.length > 0 && received.addAndGet(piece.length) <= bytes && !abandoned.get());
                return content.toByteArray();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
