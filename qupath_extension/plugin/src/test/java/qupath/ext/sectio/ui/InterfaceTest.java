package qupath.ext.sectio.ui;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs {@link Walkthrough} in real QuPath, on a virtual screen and with preferences of its own. */
class InterfaceTest {
    private static final Path XVFB = Path.of("/usr/bin/xvfb-run");

    @Test
    void aPathologistsStepsDoWhatTheGuideSays(@TempDir Path home) throws Exception {
        assumeTrue(Files.isExecutable(XVFB), "this needs xvfb-run");
        Path log = home.resolve("log.txt");
        Process qupath = new ProcessBuilder(XVFB.toString(), "--auto-servernum", "--server-args=-screen 0 1366x768x24",
                ProcessHandle.current().info().command().orElseThrow(), "-XX:TieredStopAtLevel=1", "-Dprism.order=sw",
                "-Duser.home=" + home, "-Djava.util.prefs.userRoot=" + home,
                "-Dsectio.venv=" + System.getProperty("sectio.venv"), "-cp", System.getProperty("java.class.path"),
                Walkthrough.class.getName()).redirectErrorStream(true).redirectOutput(log.toFile()).start();
        try {
            boolean succeeded = qupath.waitFor(4, TimeUnit.MINUTES) && qupath.exitValue() == 0;
            assertThat(succeeded).as(Files.readString(log)).isTrue();
        } finally {
            qupath.descendants().forEach(ProcessHandle::destroy);
        }
    }
}
