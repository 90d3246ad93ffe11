package qupath.ext.sectio.client.engine;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Locale;

/** What a set-up on this computer downloads, in words for the user who is asked to agree. */
record Downloads(Platform platform, TorchBuild torch, boolean needsUv) {

    private static final int UV_MEGABYTES = 20;
    private static final int PYTHON_MEGABYTES = 30;
    private static final int LIBRARIES_MEGABYTES = 200;

    static Downloads on(Host host, EngineLog log) {
        return new Downloads(host.platform(), TorchBuild.choose(host), Uv.installed(host, log).isEmpty());
    }

    SetupPlan plan(Payload payload, boolean update, Path home) {
        int megabytes = megabytes(torch);
        var lines = new ArrayList<String>();
        lines.add((update ? "This version of Sectio needs to update its engine" : "Sectio needs to set up its engine")
                + ", which downloads about " + size(megabytes) + ":");
        lines.add("- PyTorch" + (torch.hasCuda(platform) ? " with NVIDIA's GPU libraries" : "")
                + ", from " + (torch == TorchBuild.PYPI ? "PyPI" : "pytorch.org"));
        lines.add("- other open-source libraries" + (needsUv ? " and the installer uv" : "") + ", from PyPI");
        lines.add("- Python " + payload.python() + ", from uv's makers, unless it is installed");
        if (megabytes(TorchBuild.PYPI) > megabytes) {
            lines.add("If pytorch.org is out of reach, PyPI's larger PyTorch makes it about "
                    + size(megabytes(TorchBuild.PYPI)) + ".");
        }
        lines.add("The engine is kept in " + home + ". Your slides stay on this computer.");
        return new SetupPlan(update, megabytes, String.join("\n", lines));
    }

    private int megabytes(TorchBuild build) {
        return build.megabytes(platform) + LIBRARIES_MEGABYTES + PYTHON_MEGABYTES + (needsUv ? UV_MEGABYTES : 0);
    }

    private static String size(int megabytes) {
        return megabytes < 1000 ? megabytes + " MB" : String.format(Locale.ROOT, "%.1f GB", megabytes / 1000.0);
    }
}
