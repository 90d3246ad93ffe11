package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.engine.Host.Platform;
import qupath.ext.sectio.client.engine.Uv.DownloadProgress;

/** The choices that depend on the system, for every system, wherever the tests run. */
class HostTest {

    @ParameterizedTest
    @CsvSource({
        "Windows 11, amd64, cpython-3.11-windows-x86_64,",
        "Mac OS X, aarch64, cpython-3.11-macos-aarch64,",
        "Linux, amd64, cpython-3.11-linux-x86_64, cpu",
        "Linux, aarch64, cpython-3.11-linux-aarch64, cpu"})
    void eachSystemGetsItsPythonTorchAndUv(String os, String arch, String python, String torch) {
        var host = new Host(os, arch, Map.of());

        assertThat(host.platform().python("3.11")).isEqualTo(python);
        assertThat(host.torchBackend(false)).isEqualTo(Optional.ofNullable(torch));
        assertThat(plan(host).description()).contains("downloads about 450 MB");
        UvRelease uv = UvRelease.pinned(host.platform());
        assertThat(uv.address().toString()).startsWith("https://").contains(os.substring(0, 3).toLowerCase(Locale.ROOT))
                .containsPattern(arch.equals("amd64") ? "amd64|x86_64" : "arm64|aarch64");
        assertThat(uv.sha256()).matches("[0-9a-f]{64}");
    }

    @Test
    void theConsentCoversTheLargerFallback() {
        assertThat(plan(new Host("Linux", "amd64", Map.of())).description()).contains("out of reach", "3.4 GB");
    }

    @Test
    void anIntelMacIsSentToASharedServer() {
        assertFails("shared", new Host("Mac OS X", "x86_64", Map.of())::platform);
    }

    @Test
    @DisabledOnOs(OS.WINDOWS)
    void asksTheSystemsOwnProgramsAboutTheHardware(@TempDir Path bin) throws IOException {
        Map<String, String> variables = Map.of("Path", bin.toString());
        var linux = new Host("Linux", "amd64", variables);
        script(bin.resolve("sysctl"), "echo 1");
        assertThat(new Host("Mac OS X", "x86_64", variables).platform()).isEqualTo(Platform.MACOS_AARCH64);

        for (String unusable : List.of("echo 'No devices'; exit 6", "echo '6.1, 580.65.06'", "echo '8.6, 550.54'")) {
            script(bin.resolve("nvidia-smi"), unusable);
            assertFails("driver 580", () -> linux.torchBackend(true));
        }
        script(bin.resolve("nvidia-smi"), "echo '6.1, 580.65.06'; echo '12.0, 580.65.06'");
        assertThat(linux.torchBackend(false)).contains("cpu");
        var withGpu = new EngineSettings(bin, Optional.empty(), Optional.empty(), true);
        assertThat(SetupPlan.on(linux, withGpu, "3.11", false).description()).contains("about 3.4 GB", "NVIDIA");

        script(bin.resolve("uv"), "echo 'uv 0.10.9'");
        assertThat(plan(linux).description()).contains("the installer uv");
    }

    @ParameterizedTest
    @ValueSource(strings = {"bin/python", "Scripts/python.exe", "python.exe"})
    void findsThePythonOfAnyKindOfEnvironment(String program, @TempDir Path environment) throws IOException {
        Path python = environment.resolve(program);
        Files.createDirectories(python.getParent());
        Files.createFile(python);

        assertThat(Installation.existing(environment, environment).python()).isEqualTo(python);
        assertThat(Installation.existing(python, environment).python()).isEqualTo(python);
    }

    @Test
    void settingsForOtherPythonsAndServersAreNotPassedOn() {
        var host = new Host("Linux", "amd64", Map.of("PYTHONHOME", "x", "SECTIO_TOKEN", "x", "HTTPS_PROXY", "x"));

        assertThat(host.command(Path.of("uv")).environment()).containsOnlyKeys("HTTPS_PROXY");
    }

    @Test
    void progressFollowsTheBytesThatUvAnnounces() {
        var seen = new ArrayList<Progress>();

        List.of("Resolved 60 packages in 1.2s", "Downloading torch (0.75GiB)", "Downloading scipy (256.0MiB)",
                " Downloaded scipy", " Downloaded torch").forEach(new DownloadProgress(seen::add));

        assertThat(seen).endsWith(new Progress("Downloading torch", 0.25), Progress.of("Installing the libraries"));
    }

    private static SetupPlan plan(Host host) {
        return SetupPlan.on(host, Homes.plain(Path.of("home")), "3.11", false);
    }

    static void script(Path file, String body) throws IOException {
        assertThat(Files.writeString(file, "#!/bin/sh\n" + body + "\n").toFile().setExecutable(true)).isTrue();
    }
}
