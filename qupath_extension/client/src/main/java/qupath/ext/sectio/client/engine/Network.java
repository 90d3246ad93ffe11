package qupath.ext.sectio.client.engine;

import java.io.IOException;
import java.net.Authenticator;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.PasswordAuthentication;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.rpc.Trust;

/**
 * How this computer reaches packages: its proxy, its certificates and its mirror of PyPI. QuPath's Java follows none of
 * them, and uv does not read pip's settings, so they are found here, for the download of uv and for uv itself.
 *
 * @param bypass the hosts that are reached without the proxy, separated by commas
 */
record Network(Optional<URI> proxy, String bypass, Optional<Path> certificates, Optional<URI> mirror) {
    private static final int TIMEOUT_MILLIS = 30_000;
    private static final String WINDOWS_SETTINGS =
            "HKCU\\Software\\Microsoft\\Windows\\CurrentVersion\\Internet Settings";

    /** Takes each from the environment, else from uv's or pip's files, else from the system's settings. */
    static Network of(Host host) {
        List<String> uv = files(host, "uv/uv.toml", List.of(), "UV_CONFIG_FILE");
        List<String> pip = files(host, host.isWindows() ? "pip/pip.ini" : "pip/pip.conf",
                List.of(host.isWindows() ? "pip/pip.ini" : ".pip/pip.conf"), "PIP_CONFIG_FILE");
        String system = systemSettings(host);
        Optional<String> proxy = host.variable("HTTPS_PROXY", "ALL_PROXY", "PIP_PROXY").or(() -> setting(pip, "proxy"))
                .or(() -> systemProxy(system));
        String bypass = host.variable("NO_PROXY").or(() -> find(system, "ProxyOverride +REG_SZ +(.+)"))
                .or(() -> find(system, "(?s)ExceptionsList : <array> \\{(.*?)}")
                .map(list -> list.replaceAll("\\d+ :", "")))
                .orElse("");
        Optional<String> mirror = host.variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
                .or(() -> setting(uv, "index-url")).or(() -> defaultIndex(uv)).or(() -> setting(pip, "index[-_]url"));
        return new Network(proxy.map(text -> address(text, "proxy")),
                bypass.strip().replace("*.", ".").replaceAll("[;,\\s]+", ","),
                host.variable("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE").or(() -> setting(pip, "cert"))
                        .map(Path::of),
                mirror.map(text -> address(text.replaceFirst("^[\\w-]+=", "").replaceFirst("/*$", "/"), "mirror")));
    }

    /** Returns the variables that tell uv the same. */
    Map<String, String> variables() {
        var variables = new HashMap<>(Map.of("UV_SYSTEM_CERTS", "1"));
        proxy.ifPresent(found -> variables.putAll(Map.of("HTTPS_PROXY", found.toString(), "NO_PROXY", bypass)));
        certificates.ifPresent(file -> variables.put("SSL_CERT_FILE", file.toString()));
        mirror.ifPresent(found -> variables.put("UV_DEFAULT_INDEX", found.toString()));
        return variables;
    }

    /** Prepares a request. A mirror's password goes to the mirror alone, and a proxy's to the proxy. */
    HttpURLConnection open(URI address) throws IOException {
        Optional<URI> through = proxy.filter(found -> address.getScheme().equals("https") && !isBypassed(address));
        if (through.map(URI::getUserInfo).isPresent()) {
            // Java would not answer a proxy that asks for a password for a tunnel.
            System.getProperties().putIfAbsent("jdk.http.auth.tunneling.disabledSchemes", "");
        }
        var connection = (HttpURLConnection) (through.isEmpty() ? address.toURL().openConnection()
                : address.toURL().openConnection(asProxy(through.get())));
        connection.setAuthenticator(new Authenticator() {
            @Override
            protected PasswordAuthentication getPasswordAuthentication() {
                return (getRequestorType() == RequestorType.PROXY ? through : mirror)
                        .filter(owner -> getRequestingHost().equalsIgnoreCase(owner.getHost())).map(URI::getUserInfo)
                        .map(user -> (user.contains(":") ? user : user + ":").split(":", 2))
                        .map(user -> new PasswordAuthentication(user[0], user[1].toCharArray())).orElse(null);
            }
        });
        if (connection instanceof HttpsURLConnection secure) {
            try {
                SSLContext context = SSLContext.getInstance("TLS");
                context.init(null, Trust.ofSystem(certificates), null);
                secure.setSSLSocketFactory(context.getSocketFactory());
            } catch (GeneralSecurityException e) {
                throw new IOException(e);
            }
        }
        connection.setConnectTimeout(TIMEOUT_MILLIS);
        connection.setReadTimeout(TIMEOUT_MILLIS);
        return connection;
    }

    private boolean isBypassed(URI address) {
        String host = address.getHost().toLowerCase(Locale.ROOT);
        return Stream.of(bypass.toLowerCase(Locale.ROOT).split(",")).map(name -> name.replaceFirst("^\\.", ""))
                .anyMatch(name -> name.equals("*") || host.equals(name) || host.endsWith("." + name)
                        || name.equals("<local>") && !host.contains("."));
    }

    private static Proxy asProxy(URI address) {
        boolean isSocks = address.getScheme().startsWith("socks");
        int port = address.getPort() >= 0 ? address.getPort() : isSocks ? 1080 : 80;
        return new Proxy(isSocks ? Proxy.Type.SOCKS : Proxy.Type.HTTP, new InetSocketAddress(address.getHost(), port));
    }

    private static String systemSettings(Host host) {
        Optional<String> answer = host.isWindows()
                ? host.find("reg", host.variable("SystemRoot").map(root -> root + "\\System32").stream().toList())
                        .map(reg -> host.ask(reg, "query", WINDOWS_SETTINGS))
                : host.find("scutil", List.of("/usr/sbin")).map(scutil -> host.ask(scutil, "--proxy"));
        return answer.orElse("");
    }

    /** Reads what Windows's registry or macOS's scutil said. Windows may name a proxy for each protocol. */
    private static Optional<String> systemProxy(String settings) {
        return find(settings, "(ProxyEnable +REG_DWORD +0x1)")
                .flatMap(enabled -> find(settings, "ProxyServer +REG_SZ +(?:.*https=)?([^;=\\s]+)(?:;|\\s|$)"))
                .or(() -> find(settings, "(HTTPSEnable : 1)").flatMap(enabled -> find(settings, "HTTPSProxy : (\\S+)"))
                        .map(name -> name + ":" + find(settings, "HTTPSPort : (\\d+)").orElse("80")));
    }

    /** Returns the text of a program's settings files, the user's before the computer's. */
    private static List<String> files(Host host, String name, List<String> inHome, String variable) {
        Optional<String> home = host.variable("USERPROFILE", "HOME");
        Stream<String> folders =
                Stream.of(host.variable("APPDATA", "XDG_CONFIG_HOME"), home.map(path -> path + "/.config"),
                home.map(path -> path + "/Library/Application Support")).flatMap(Optional::stream);
        Stream<String> shared = home.isEmpty() ? Stream.of()
                : Stream.of("/etc/" + name, "/etc/" + Path.of(name).getFileName(),
                "/Library/Application Support/" + name);
        return Stream.of(host.variable(variable).stream(), folders.map(folder -> folder + "/" + name),
                        home.stream().flatMap(path -> inHome.stream().map(file -> path + "/" + file)),
                        host.variable("ProgramData").stream().map(folder -> folder + "/" + name), shared)
                .flatMap(paths -> paths).flatMap(Network::read).toList();
    }

    private static Stream<String> read(String file) {
        try {
            return Stream.of(new String(Files.readAllBytes(Path.of(file)), StandardCharsets.UTF_8));
        } catch (IOException | InvalidPathException e) {
            return Stream.empty();
        }
    }

    private static Optional<String> setting(List<String> files, String key) {
        return files.stream().flatMap(text -> find(text,
                "(?im)^[ \\t]*" + key + "[ \\t]*[=:][ \\t]*[\"']?([^\"'\\r\\n]*[^\"'\\s])").stream()).findFirst();
    }

    private static Optional<String> defaultIndex(List<String> uvFiles) {
        return setting(uvFiles.stream().flatMap(text -> Stream.of(text.split("(?m)^\\s*\\[")))
                .filter(table -> table.startsWith("[index]]") && setting(List.of(table), "default")
                        .filter(value -> value.startsWith("true")).isPresent()).toList(), "url");
    }

    private static Optional<String> find(String text, String pattern) {
        return Pattern.compile(pattern).matcher(text).results().findFirst().map(match -> match.group(1));
    }

    /** The message leaves the address out, as it may hold a password. */
    private static URI address(String text, String what) {
        try {
            return new URI(text.contains("://") ? text : "http://" + text).parseServerAuthority();
        } catch (URISyntaxException e) {
            throw new SectioException("This computer's setting for its " + what
                    + " is not an address (" + e.getReason() + "). Correct it, or use a folder of wheels.");
        }
    }
}
