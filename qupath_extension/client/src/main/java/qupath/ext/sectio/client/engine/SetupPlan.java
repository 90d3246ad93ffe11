package qupath.ext.sectio.client.engine;

import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.engine.Host.Platform;

/**
 * A download that needs the user's consent.
 *
 * @param update whether it replaces an earlier engine
 * @param downloadMegabytes an estimate
 * @param description what will be downloaded, from where, how much, and where it goes
 */
public record SetupPlan(boolean update, int downloadMegabytes, String description) {
    private static final int UV_MEGABYTES = 20;
    private static final int PYTHON_MEGABYTES = 30;
    private static final int LIBRARIES_MEGABYTES = 200;

    static SetupPlan on(Host host, boolean gpu, String python, boolean update, Path home) {
        Platform platform = host.platform();
        TorchBuild torch = TorchBuild.choose(host, gpu);
        boolean needsUv = Uv.installed(host).isEmpty();
        String index = Network.of(host).mirror().map(URI::getHost).orElse("PyPI");
        int rest = LIBRARIES_MEGABYTES + PYTHON_MEGABYTES + (needsUv ? UV_MEGABYTES : 0);
        int megabytes = torch.megabytes(platform) + rest;
        var lines = new ArrayList<String>();
        lines.add("Sectio needs to " + (update ? "update" : "set up") + " its engine, which downloads about "
                + size(megabytes) + ":");
        lines.add("- PyTorch" + (torch.hasCuda(platform) ? " with NVIDIA's GPU libraries" : "")
                + ", from " + (torch == TorchBuild.PYPI ? index : "pytorch.org"));
        lines.add("- other open-source libraries" + (needsUv ? " and the installer uv" : "") + ", from " + index);
        lines.add("- Python " + python + ", from uv's makers, unless it is installed");
        if (TorchBuild.PYPI.megabytes(platform) > torch.megabytes(platform)) {
            lines.add("If pytorch.org is out of reach, the larger PyTorch from " + index + " makes it about "
                    + size(TorchBuild.PYPI.megabytes(platform) + rest) + ".");
        }
        lines.add("The engine is kept in " + home + ". Your slides stay on this computer.");
        return new SetupPlan(update, megabytes, String.join("\n", lines));
    }

    private static String size(int megabytes) {
        return megabytes < 1000 ? megabytes + " MB" : String.format(Locale.ROOT, "%.1f GB", megabytes / 1000.0);
    }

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
                throw new SectioException(Kind.INVALID_INPUT,
                        "This computer has no NVIDIA card that PyTorch can use. That "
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
}
