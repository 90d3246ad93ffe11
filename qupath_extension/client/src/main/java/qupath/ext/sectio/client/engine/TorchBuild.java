package qupath.ext.sectio.client.engine;

import java.util.List;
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

    /** Returns the smallest build, unless the user asks for the GPU. A slide takes about a second on a CPU. */
    static TorchBuild choose(Host host, boolean gpu) {
        Platform platform = host.platform();
        if (platform == Platform.MACOS || platform == Platform.WINDOWS && !gpu) {
            return PYPI;
        }
        if (gpu && !host.hasUsableGpu()) {
            throw new SectioException(Kind.INVALID_INPUT, "This computer has no NVIDIA card that PyTorch can use. That "
                    + "takes compute capability " + Host.OLDEST_CAPABILITY + " and driver " + Host.OLDEST_DRIVER
                    + ", or later. Update the driver, or turn the graphics card off in Sectio's settings.");
        }
        return gpu ? GPU : CPU;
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
}
