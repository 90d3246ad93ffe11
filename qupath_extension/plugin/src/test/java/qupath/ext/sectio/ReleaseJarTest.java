package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.prefs.Preferences;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.support.Python;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.client.support.Requests;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.io.PathIO;

/** The jar that users get, in other JVMs. */
class ReleaseJarTest {
    private static final Path JAR = Path.of(System.getProperty("sectio.jar"));
    private static final String SERVER = ".server('127.0.0.1:" + PythonServer.shared().port() + "')";
    private static final String PREFERENCES = "qupath.ext.sectio/headless-tests";

    @TempDir
    private Path folder;

    @Test
    void groovyWithoutJavaFxMatchesTheCommandLine() throws Exception {
        List<Path> slides = List.of(Slides.shared("formats/CMU-1-Small-Region.svs"),
                Slides.shared("slides/pa-pdac-tru-cut-he1.tif"));
        Python.run("import subprocess, sys; subprocess.check_call([sys.executable, *sys.argv[1:]])", "-m", "sectio",
                "segment", slides.get(0), slides.get(1), "--tumor", "colorectal", "-o", folder.resolve("cli"));
        Path script = Files.writeString(folder.resolve("compare.groovy"), """
                import qupath.ext.sectio.*
                args.drop(1).each { slide ->
                    def server = qupath.lib.images.servers.ImageServers.buildServer(new File(slide).toURI())
                    def imageData = new qupath.lib.images.ImageData(server)
                    Sectio.builder()%s.tumor('colorectal').build().segment(imageData)
                    Export.image(imageData, args[0] + '/' + new File(slide).name)
                }
                System.exit(0)
                """.formatted(SERVER));
        java(Stream.concat(qupathJars().filter(jar -> !jar.matches(".*(javafx|-fx|qupath-app)[^/\\\\]*")),
                Stream.of(JAR.toString())), "groovy.ui.GroovyMain", script, folder, slides.get(0), slides.get(1));

        for (Path slide : slides) {
            String name = slide.getFileName().toString();
            String annotations = name.substring(0, name.lastIndexOf('.')) + "/annotations.geojson";
            SectioResult cli = imported(slide, folder.resolve("cli").resolve(annotations));
            SectioResult qupath = imported(slide, folder.resolve(name).resolve(annotations));
            assertThat(qupath.sections()).isNotEmpty().hasSameSizeAs(cli.sections());
            for (int index = 0; index < cli.sections().size(); index++) {
                Geometry ours = Annotations.geometry(qupath.sections().get(index));
                Geometry theirs = Annotations.geometry(cli.sections().get(index));
                assertThat(2 * ours.intersection(theirs).getArea() / (ours.getArea() + theirs.getArea()))
                        .isGreaterThan(0.99);
            }
            assertThat(Objects.requireNonNullElse(qupath.tumorScore(), -1.0))
                    .isCloseTo(Objects.requireNonNullElse(cli.tumorScore(), -1.0), within(0.01));
        }
    }

    @Test
    void aProjectWithABrokenSlideRunsHeadless() throws Exception {
        var project = Slides.project(folder, "a.tif", "b.tif", "broken.tif", "d.tif", "e.tif");
        Files.write(folder.resolve("broken.tif"), new byte[100]);
        String example = new String(Sectio.class.getResourceAsStream("ui/examples/segment-project.groovy")
                .readAllBytes(), StandardCharsets.UTF_8).replace("builder()", "builder()" + SERVER);

        String log = headless(example, "--project", project.getPath(), "--image", "a.tif");

        assertThat(log).contains("4 segmented, 0 already done, 1 failed.", "broken.tif: QuPath cannot open");
        for (var entry : Slides.reopen(project).getImageList()) {
            boolean broken = entry.getImageName().equals("broken.tif");
            assertThat(Inventory.of(entry.readImageData().getHierarchy()).sections()).hasSize(broken ? 0 : 3);
            assertThat(entry.getMetadata().get("Sectio status")).startsWith(broken ? "failed: " : "ok");
        }
        try (Stream<Path> files = Files.walk(folder)) {
            assertThat(Files.readAllLines(files.filter(file -> file.endsWith("slides.csv")).findAny().orElseThrow()))
                    .extracting(row -> row.split(",")[1]).containsExactly("status", "ok", "ok", "failed", "ok", "ok");
        }
    }

    @Test
    void theLoggedStepRunsForAProject() throws Exception {
        var project = Slides.project(folder, "a.tif");
        String step = WorkflowSteps.script(new Options("tissue", "", "cpu", true, 1e-4, false, "auto", false), false);
        String oddName = "$it's \\ \"${1 + 1}\"";
        String quoted = WorkflowSteps.script(Requests.withModel(oddName), false)
                .replaceAll("(?s).*model\\((.*?)\\)\n.*", "$1");

        String log = headless("println " + quoted + "\n" + step.replace("builder()", "builder()" + SERVER),
                "--project", project.getPath(), "--save");

        assertThat(log).contains(oddName);
        assertThat(Slides.reopen(project).getImageList().getFirst().getMetadata())
                .containsEntry("Sectio sections", "3");
    }

    @Test
    void nothingIsDownloadedWithoutConsent() throws Exception {
        String log = headless("try { qupath.ext.sectio.Sectio.builder().build().describe() } catch (e) { println e }");
        assertThat(log).contains("downloads about", folder.resolve("user/sectio").toString(), ".allowDownload(true)");
    }

    @Test
    void theCatalogNamesThisJar() throws IOException {
        String text = Files.readString(Path.of(System.getProperty("sectio.root"), "catalog.json"));
        JsonObject release = JsonParser.parseString(text).getAsJsonObject().getAsJsonArray("extensions").get(0)
                .getAsJsonObject().getAsJsonArray("releases").get(0).getAsJsonObject();
        assertThat(release.get("main_url").getAsString())
                .endsWith("/" + release.get("name").getAsString() + "/" + JAR.getFileName());
    }

    private static SectioResult imported(Path slide, Path geoJson) throws IOException {
        var imageData = Slides.open(slide);
        imageData.getHierarchy().addObjects(PathIO.readObjects(geoJson));
        return SectioResult.of(imageData.getHierarchy(), Measuring.update(imageData), List.of(), List.of());
    }

    private String headless(String script, Object... options) throws Exception {
        assumeTrue(qupathJars().anyMatch(jar -> jar.contains("qupath-app")), "this needs an installed QuPath");
        Path extensions = Files.createDirectories(folder.resolve("user/extensions"));
        Preferences.userRoot().node(PREFERENCES).put("userPath", extensions.getParent().toString());
        Preferences.userRoot().flush();
        Files.copy(JAR, extensions.resolve(JAR.getFileName()));
        Path file = Files.writeString(folder.resolve("script.groovy"), script);
        return java(qupathJars(), Stream.of(List.of("qupath.QuPath", "script"), List.of(options), List.of(file))
                .flatMap(List::stream).toArray());
    }

    private static Stream<String> qupathJars() {
        return Stream.of(System.getProperty("sectio.qupathJars").split(File.pathSeparator));
    }

    private String java(Stream<String> classPath, Object... arguments) throws Exception {
        var builder = new ProcessBuilder(ProcessHandle.current().info().command().orElseThrow(),
                "-XX:TieredStopAtLevel=1", "-Duser.home=" + folder, "-Dqupath.prefs.name=" + PREFERENCES,
                "-Djava.util.prefs.userRoot=" + System.getProperty("java.util.prefs.userRoot"),
                "-cp", classPath.collect(Collectors.joining(File.pathSeparator)));
        Stream.of(arguments).map(Object::toString).forEach(builder.command()::add);
        builder.environment().put("SECTIO_TOKEN", PythonServer.TOKEN);
        Process process = builder.redirectErrorStream(true).start();
        String log = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as(log).isZero();
        return log;
    }
}
