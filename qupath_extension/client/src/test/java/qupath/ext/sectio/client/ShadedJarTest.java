package qupath.ext.sectio.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.jar.JarFile;
import java.util.zip.ZipEntry;
import org.junit.jupiter.api.Test;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.GeometryFactory;
import qupath.ext.sectio.client.rpc.Server;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.client.support.Requests;

/** The jar as QuPath loads it: in a child class loader that is not the thread's, whose parent has JTS. */
class ShadedJarTest {

    private static final Path JAR = Path.of(System.getProperty("sectio.shadedJar"));

    @Test
    void holdsNothingOutsideItsOwnPackage() throws IOException {
        try (var jar = new JarFile(JAR.toFile())) {
            assertThat(jar.stream().filter(entry -> !entry.isDirectory()).map(ZipEntry::getName))
                    .allMatch(name -> name.matches("(qupath/ext/sectio/|META-INF/services/qupath.ext.sectio.).*")
                            || name.matches("META-INF/(MANIFEST.MF|THIRD-PARTY.txt)"));
        }
    }

    @Test
    void segmentsThroughAChildClassLoader() throws Exception {
        try (var qupath = new URLClassLoader(new URL[] {origin(Geometry.class)}, ClassLoader.getPlatformClassLoader());
                var extension = new URLClassLoader(new URL[] {JAR.toUri().toURL(), origin(Script.class)}, qupath)) {
            var script = extension.loadClass(Script.class.getName()).getMethod("run", int.class);

            assertThat(script.getDeclaringClass()).isNotEqualTo(Script.class);
            assertThat(script.invoke(null, PythonServer.shared().port())).isEqualTo(Jar.VERSION + " 10000.0");
        }
    }

    private static URL origin(Class<?> type) {
        return type.getProtectionDomain().getCodeSource().getLocation();
    }

    /** Runs inside the child class loader. */
    public static final class Script {

        private Script() {
        }

        public static String run(int port) {
            Server server = Server.connect("localhost:" + port, PythonServer.TOKEN, Optional.empty());
            var square = new Scope.FixedSection(
                    "a", new GeometryFactory().toGeometry(new Envelope(0, 100, 0, 100)), Facts.NONE);
            SlideResult.Section section = server
                    .segment(Pictures.glass(), Options.DEFAULTS, Requests.scope(List.of(), List.of(square)),
                    Monitor.SILENT)
                    .sections().stream().filter(each -> each.fixedId().isPresent()).findFirst().orElseThrow();
            return server.describe(Monitor.SILENT).version() + " " + section.geometry().getArea();
        }
    }
}
