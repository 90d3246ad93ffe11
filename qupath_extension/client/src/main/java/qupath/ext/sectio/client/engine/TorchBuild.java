package qupath.ext.sectio.client.engine;

import java.util.List;
import java.util.stream.Stream;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;

/** Which build of torch to install. The choice decides the size of the download. */
enum TorchBuild {
    /** From PyTorch's own index, without CUDA. */
    CPU(List.of("--torch-backend", "cpu")),
    /** From PyTorch's own index, for the installed NVIDIA driver. */
    GPU(List.of("--torch-backend", "auto")),
    /** Small on Windows and macOS, where it has no CUDA. On Linux it always has. */
    PYPI(List.of());

    private static final int WITHOUT_CUDA_MEGABYTES = 200;
    private static final int WITH_CUDA_MEGABYTES = 3150;

    private final List<String> uvArguments;

    TorchBuild(List<String> uvArguments) {
        this.uvArguments = uvArguments;
    }

    /** Returns the smallest build that uses the computer's GPU, unless SECTIO_TORCH names another. */
    static TorchBuild choose(Host host) {
        Platform platform = host.platform();
        TorchBuild wanted = host.variable("SECTIO_TORCH").map(TorchBuild::named)
                .orElseGet(() -> host.hasNvidiaGpu() ? GPU : CPU);
        return platform == Platform.MACOS || platform == Platform.WINDOWS && wanted == CPU ? PYPI : wanted;
    }

    List<String> uvArguments() {
        return uvArguments;
    }

    boolean hasCuda(Platform platform) {
        return this == GPU || this == PYPI && platform.isLinux();
    }

    int megabytes(Platform platform) {
        return hasCuda(platform) ? WITH_CUDA_MEGABYTES : WITHOUT_CUDA_MEGABYTES;
    }

    private static TorchBuild named(String name) {
        return Stream.of(values()).filter(build -> build.name().equalsIgnoreCase(name)).findFirst().orElseThrow(() ->
                new SectioException(Kind.INVALID_INPUT, "SECTIO_TORCH must be cpu, gpu or pypi, not '" + name + "'."));
    }
}
