package qupath.ext.sectio;

import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.engine.SetupPlan;

/** Collects the choices for a {@link Sectio}. */
public final class SectioBuilder {
    private String model = Options.DEFAULTS.model();
    private String tumorModel;
    private String device = Options.DEFAULTS.device();
    private boolean keepPen;
    private double minSectionMm2 = Options.DEFAULTS.minSectionMm2();
    private boolean tta;
    private String sections;
    private boolean blur;
    private Settings settings = Settings.load();
    private String token;
    private String caFile;
    private Boolean gpu;
    private Consumer<SetupPlan> consent = SectioBuilder::refuse;
    private Monitor monitor = logging();

    SectioBuilder() {
    }

    /** Chooses the tissue model by name. The default is "tissue". */
    public SectioBuilder model(String name) {
        model = name;
        return this;
    }

    /** Scores tumor with this model, "colorectal", "semicol" or your own. It is for research, not for diagnosis. */
    public SectioBuilder tumor(String name) {
        tumorModel = name;
        return this;
    }

    /** Chooses "auto", "cpu", "mps", "cuda" or "cuda:N", for training too. */
    public SectioBuilder device(String name) {
        device = name;
        return this;
    }

    /** Leaves tissue under pen in its section's outline. By default it is cut out. */
    public SectioBuilder keepPen(boolean keep) {
        keepPen = keep;
        return this;
    }

    /** Drops sections below this area. The default is 0.05 mm². */
    public SectioBuilder minSectionMm2(double area) {
        minSectionMm2 = area;
        return this;
    }

    /** Says what a section is: what the model tells apart ("auto"), each connected piece ("pieces"), or all ("one"). */
    public SectioBuilder sections(String mode) {
        sections = mode;
        return this;
    }

    /** Averages the tumor network over eight flips and turns, at eight times the cost. */
    public SectioBuilder tta(boolean average) {
        tta = average;
        return this;
    }

    /** Marks what is out of focus as Blur*, which takes finer pixels. Tumor scoring always does. */
    public SectioBuilder blur(boolean find) {
        blur = find;
        return this;
    }

    /** Uses the shared server at "host:port". A saved token is sent only to the address that it was saved with. */
    public SectioBuilder server(String address) {
        String saved = settings.address().equals(address) ? settings.token() : "";
        return settings(new Settings(true, address, saved, settings.caFile(), "", "", false));
    }

    /** Gives the shared server's token. Scripts get passed around, so prefer SECTIO_TOKEN or the saved settings. */
    public SectioBuilder token(String value) {
        token = value;
        return this;
    }

    /** Trusts the certificates in this PEM file for the shared server. */
    public SectioBuilder caFile(String path) {
        caFile = path;
        return this;
    }

    /** Uses the engine on this computer, even if a shared server is saved. */
    public SectioBuilder local() {
        Settings saved = Settings.load();
        return settings(new Settings(false, "", "", "", saved.environment(), saved.wheels(), saved.gpu()));
    }

    /** Runs the engine from an existing Python environment that has Sectio. */
    public SectioBuilder environment(String path) {
        return settings(new Settings(false, "", "", "", path, "", false));
    }

    /** Sets the engine up from a folder of wheels, with no download. */
    public SectioBuilder wheels(String folder) {
        return settings(new Settings(false, "", "", "", "", folder, false));
    }

    /** Uses an engine that is set up for an NVIDIA card, which is a far larger download. */
    public SectioBuilder gpu(boolean wanted) {
        gpu = wanted;
        return this;
    }

    /** Sets where Sectio runs, all at once. */
    public SectioBuilder settings(Settings value) {
        settings = value;
        return this;
    }

    /** Agrees to the download that the engine needs on first use. Without it, that is an error that describes it. */
    public SectioBuilder allowDownload(boolean allow) {
        return consent(allow ? plan -> { } : SectioBuilder::refuse);
    }

    /** Leaves each download to a judge, who throws to refuse it. */
    public SectioBuilder consent(Consumer<SetupPlan> judge) {
        consent = judge;
        return this;
    }

    /** Hears the progress, and can cancel. By default each stage is logged. */
    public SectioBuilder monitor(Monitor value) {
        monitor = Objects.requireNonNull(value);
        return this;
    }

    public Sectio build() {
        var chosen = new Settings(settings.isShared(), settings.address(),
                Objects.requireNonNullElse(token, settings.token()),
                Objects.requireNonNullElse(caFile, settings.caFile()),
                settings.environment(), settings.wheels(), Objects.requireNonNullElse(gpu, settings.gpu()));
        var options = new Options(model, tumorModel, device, keepPen, minSectionMm2, tta, sections, blur);
        return new Sectio(options, chosen, consent, monitor);
    }

    private static void refuse(SetupPlan plan) {
        throw new SectioException(plan.description() + "\nTo agree, choose Extensions > Sectio > Segment slide once, "
                + "or add .allowDownload(true) to the builder.");
    }

    /** Logs each stage once, so that a script's user sees what it is waiting for. */
    private static Monitor logging() {
        var stage = new AtomicReference<String>();
        return progress -> {
            if (!progress.stage().equals(stage.getAndSet(progress.stage()))) {
                Sectio.LOGGER.info("Sectio: {}", progress.stage());
            }
        };
    }
}
