package qupath.ext.sectio.client.engine;

import com.google.common.collect.Maps;
import com.google.common.hash.Hashing;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import qupath.ext.sectio.client.engine.Host.Platform;
import qupath.ext.sectio.client.support.Python;

/**
 * Stands in for the internet: it serves the real uv and tiny libraries on loopback.
 * Its host has a Python but no uv, and sends every other address to a proxy here that refuses.
 */
final class Depot implements AutoCloseable {

    static final String UV_WHEEL = "uv-0-py3-none-any.whl";

    private static final List<String> FACTS = Python.run("""
            import os, sys, sysconfig
            print(sysconfig.get_python_version())
            print(os.path.dirname(os.path.realpath(sys._base_executable)))
            print(sysconfig.get_path("purelib"))
            """).lines().toList();
    private static final byte[] UV = uvWheel();
    private static final String UV_SHA256 = Hashing.sha256().hashBytes(UV).toString();

    final Map<String, byte[]> files = new ConcurrentHashMap<>(Map.of(UV_WHEEL, UV));
    final List<String> requests = new CopyOnWriteArrayList<>();
    final Map<String, String> variables = new HashMap<>();
    private final HttpServer server;
    final Socket refusingProxy = new Socket();

    Depot(Path folder) throws IOException {
        server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", this::answer);
        server.start();
        refusingProxy.bind(new InetSocketAddress("127.0.0.1", 0));
        variables.putAll(Map.of(
                "UV_DEFAULT_INDEX", address("simple/").toString(), "UV_NO_CONFIG", "1", "UV_HTTP_RETRIES", "0",
                "ALL_PROXY", "http://127.0.0.1:" + refusingProxy.getLocalPort(), "NO_PROXY", "127.0.0.1",
                "UV_PYTHON_DOWNLOADS", "never", "UV_CACHE_DIR", folder.resolve("cache").toString(),
                "PATH", pythonOnly(folder).toString()));
        Optional.ofNullable(System.getenv("SystemRoot")).ifPresent(root -> variables.put("SystemRoot", root));
    }

    /** Returns a jar's payload whose code only checks that the library is there. */
    static Payload payload(String requirement, String code) {
        return payload(requirement, Map.of("sectio/__init__.py", "", "sectio/cli.py", "import library\n" + code,
                "sectio/rpc/__init__.py", "", "sectio/rpc/server.py", ""));
    }

    static Payload payload(String requirement, Map<String, String> sources) {
        return new Payload(FACTS.get(0), requirement + "\n", () -> zipText(sources), null);
    }

    /** Returns the real Sectio, with a library that lends it the project's own torch and the rest. */
    Payload realPayload() throws IOException {
        offer("library", "1", Map.of("library.pth", FACTS.get(2)));
        Path source = Path.of(System.getProperty("sectio.root"), "python_server");
        var entries = new HashMap<String, byte[]>();
        try (Stream<Path> tree = Files.walk(source)) {
            for (Path file : tree.filter(Files::isRegularFile).toList()) {
                entries.put(source.relativize(file).toString().replace('\\', '/'), Files.readAllBytes(file));
            }
        }
        return new Payload(FACTS.get(0), "library==1", () -> zip(entries), null);
    }

    void offer(String name, String version) {
        offer(name, version, Map.of("library.py", "VERSION = " + version));
    }

    Host host() {
        return new Host(Host.current().osName(), Host.current().osArch(), Map.copyOf(variables));
    }

    UvRelease uv(Platform platform) {
        return new UvRelease(address(UV_WHEEL), UV_SHA256, UV.length);
    }

    Path copyTo(Path folder) throws IOException {
        for (Map.Entry<String, byte[]> file : files.entrySet()) {
            Files.write(Files.createDirectories(folder).resolve(file.getKey()), file.getValue());
        }
        return folder;
    }

    @Override
    public void close() throws IOException {
        server.stop(0);
        refusingProxy.close();
    }

    private void offer(String name, String version, Map<String, String> sources) {
        String info = name + "-" + version + ".dist-info/";
        var entries = new HashMap<>(sources);
        entries.put(info + "METADATA", "Metadata-Version: 2.1\nName: " + name + "\nVersion: " + version + "\n");
        entries.put(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        entries.put(info + "RECORD", Stream.concat(entries.keySet().stream(), Stream.of(info + "RECORD"))
                .map(entry -> entry + ",,\n").collect(Collectors.joining()));
        files.put(name + "-" + version + "-py3-none-any.whl", zipText(entries));
    }

    private URI address(String path) {
        return URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/" + path);
    }

    void answer(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath().substring(1);
        requests.add(path);
        byte[] body = !path.startsWith("simple/") ? files.get(path) : files.keySet().stream()
                .filter(name -> name.startsWith(path.split("/")[1] + "-"))
                .map(name -> "<a href='/" + name + "'>" + name + "</a>")
                .collect(Collectors.joining()).getBytes(StandardCharsets.UTF_8);
        try (exchange) {
            exchange.getResponseHeaders().set("Content-Type", "text/html");
            boolean empty = body == null || exchange.getRequestMethod().equals("HEAD");
            exchange.sendResponseHeaders(body == null ? 404 : 200, empty ? -1 : body.length);
            if (!empty) {
                exchange.getResponseBody().write(body);
            }
        }
    }

    /** A folder of its own, since a uv may lie beside the real Python. */
    private static Path pythonOnly(Path folder) throws IOException {
        if (Python.ON_WINDOWS) {
            return Path.of(FACTS.get(1));
        }
        Path bin = Files.createDirectories(folder.resolve("bin"));
        Files.createSymbolicLink(bin.resolve("python3"), Python.program("python").toRealPath());
        return bin;
    }

    private static byte[] uvWheel() {
        try {
            Path uv = Python.program("uv");
            return zip(Map.of("uv-0.data/scripts/" + uv.getFileName(), Files.readAllBytes(uv)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static byte[] zipText(Map<String, String> entries) {
        return zip(Maps.transformValues(entries, text -> text.getBytes(StandardCharsets.UTF_8)));
    }

    private static byte[] zip(Map<String, byte[]> entries) {
        var bytes = new ByteArrayOutputStream();
        try (var zip = new ZipOutputStream(bytes)) {
            zip.setLevel(0);
            for (String name : entries.keySet().stream().sorted().toList()) {
                var entry = new ZipEntry(name);
                entry.setTime(0);
                zip.putNextEntry(entry);
                zip.write(entries.get(name));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return bytes.toByteArray();
    }
}
