package qupath.ext.sectio.client.engine;

import java.net.URI;
import java.util.ArrayList;
import java.util.Locale;
import java.util.Optional;

/**
 * A download that needs the user's consent.
 *
 * @param update whether it replaces an earlier engine
 * @param description what will be downloaded, from where, how much, and where it goes
 */
public record SetupPlan(boolean update, String description) {
    private static final int UV_MEGABYTES = 20;
    private static final int PYTHON_AND_LIBRARIES_MEGABYTES = 230;
    private static final int TORCH_MEGABYTES = 200;
    private static final int TORCH_WITH_CUDA_MEGABYTES = 3150;

    static SetupPlan on(Host host, EngineSettings settings, String python, boolean update) {
        Optional<String> backend = host.torchBackend(settings.gpu());
        boolean hasCuda = backend.isPresent() && settings.gpu();
        boolean needsUv = Uv.installed(host).isEmpty();
        String index = Network.of(host).mirror().map(URI::getHost).orElse("PyPI");
        int rest = PYTHON_AND_LIBRARIES_MEGABYTES + (needsUv ? UV_MEGABYTES : 0);
        var lines = new ArrayList<String>();
        lines.add("Sectio needs to " + (update ? "update" : "set up") + " its engine, which downloads about "
                + size((hasCuda ? TORCH_WITH_CUDA_MEGABYTES : TORCH_MEGABYTES) + rest) + ":");
        lines.add("- PyTorch" + (hasCuda ? " with NVIDIA's GPU libraries" : "")
                + ", from " + (backend.isEmpty() ? index : "pytorch.org"));
        lines.add("- other open-source libraries" + (needsUv ? " and the installer uv" : "") + ", from " + index);
        lines.add("- Python " + python + ", from uv's makers, unless it is installed");
        if (backend.isPresent() && !hasCuda) {
            lines.add("If pytorch.org is out of reach, the larger PyTorch from " + index + " makes it about "
                    + size(TORCH_WITH_CUDA_MEGABYTES + rest) + ".");
        }
        lines.add("The engine is kept in " + settings.home() + ". Your slides stay on this computer.");
        return new SetupPlan(update, String.join("\n", lines));
    }

    private static String size(int megabytes) {
        return megabytes < 1000 ? megabytes + " MB" : String.format(Locale.ROOT, "%.1f GB", megabytes / 1000.0);
    }
}
