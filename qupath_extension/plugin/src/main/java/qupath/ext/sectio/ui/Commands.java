package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import javafx.application.Platform;
import javafx.scene.control.ButtonType;
import javafx.scene.control.Tab;
import javafx.stage.Window;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.SectioBuilder;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Selection;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.utils.FXUtils;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.projects.Project;

/** What the menu and the pane's buttons do. */
final class Commands {
    final QuPathGUI qupath;
    final LiveImage live;
    final Jobs jobs = new Jobs();
    final Choices choices = new Choices();
    final Gestures gestures;
    final Reviewing reviewing;
    final Overlays overlays;
    final Worklist worklist;
    private Tab pane;
    /** The image of the running job, if it is in no project, so that the result has nowhere to go once it closes. */
    private ImageData<BufferedImage> inProgress;

    Commands(QuPathGUI qupath) {
        this.qupath = qupath;
        live = new LiveImage(qupath);
        gestures = new Gestures(live);
        reviewing = new Reviewing(live, jobs);
        overlays = new Overlays(live);
        worklist = new Worklist(live, jobs);
        ProjectImage.setViewers(live::openImages);
        jobs.running.subscribe((before, now) -> inProgress = null);
        qupath.imageDataProperty().subscribe((before, now) -> {
            if (inProgress != null && !live.openImages().contains(inProgress)) {
                jobs.cancel();
            }
            jobs.say("");
        });
        qupath.projectProperty().subscribe((before, now) -> {
            // A run must not go on saving into a project that was closed, and may be opened anew.
            jobs.cancel();
            if (now != null) {
                ProjectMetadata.migrate(now);
                qupath.refreshProject();
            }
        });
    }

    /** Returns a command that first shows the pane, where its progress, its message or its refusal appears. */
    Runnable inPane(Runnable command) {
        return () -> {
            if (pane == null) {
                pane = SectioPane.create(this);
                // Beside the project's list of slides, between which and this tab the user goes to and fro.
                qupath.getAnalysisTabPane().getTabs().add(1, pane);
                FXUtils.makeTabUndockable(pane);
                listModels();
            }
            if (pane.getTabPane() == qupath.getAnalysisTabPane()) {
                qupath.showAnalysisPaneProperty().set(true);
                pane.getTabPane().getSelectionModel().select(pane);
            }
            jobs.now(command);
        };
    }

    boolean isPaneIn(Window window) {
        return pane != null && pane.getContent().getScene() == window.getScene();
    }

    void segmentSlide() {
        require(qupath.getImageData(), "error.noImage");
        segment(choices.selectedOnly.get() ? Selection.of(live.selected()) : Selection.WHOLE_SLIDE);
    }

    void segment(Selection selection) {
        ImageData<BufferedImage> imageData = qupath.getImageData();
        Project<BufferedImage> project = qupath.getProject();
        var entry = live.entry();
        start(sectio -> {
            try (var image = new ProjectImage(project, entry)) {
                var result = sectio.segmentLatest(entry == null ? () -> imageData : image::current, selection);
                // The user may have gone on to another image.
                boolean isSaved = entry != null && !live.openImages().contains(image.latest())
                        && image.saveUnlessEdited();
                return (isSaved ? Strings.get("job.savedInto", entry.getImageName()) + "\n" : "")
                        + String.join("\n", result.notices());
            }
        }, notices -> jobs.say(notices.strip()));
        inProgress = entry == null ? imageData : null;
    }

    void segmentProject() {
        Project<BufferedImage> project = require(qupath.getProject(), "error.noProject");
        Questions.images(qupath).ifPresent(images -> start(sectio -> sectio.segmentProject(project, images),
                report -> report(report, !report.failed().isEmpty() || !report.unsaved().isEmpty())));
    }

    /** Has the server fit the cuts anew, if the user's grouping has left one without a fit. */
    void align() {
        ImageData<BufferedImage> imageData = qupath.getImageData();
        if (live.inventory().sections().stream().anyMatch(each -> Cuts.between(each, each).isEmpty())) {
            start(sectio -> {
                sectio.align(imageData);
                return "";
            }, jobs::say);
        }
    }

    void export() {
        require(qupath.getProject() != null ? qupath.getProject() : qupath.getImageData(), "error.noImage");
        Questions.export(qupath).ifPresent(export -> jobs.start(export,
                report -> report(report, !report.failed().isEmpty() || !report.notSegmented().isEmpty())));
    }

    void train() {
        Project<BufferedImage> project = require(qupath.getProject(), "error.noProject");
        if (Settings.load().isShared()) {
            throw new SectioException(Strings.get("train.localOnly"));
        }
        Questions.training(project).ifPresent(training -> start(training, result -> {
            jobs.say(Strings.get("train.done", result.model().name()));
            if (Questions.adopts(result)) {
                (result.model().task() == Task.TISSUE ? choices.model : choices.tumorModel).set(result.model().name());
            }
        }));
    }

    void settings() {
        if (new SettingsDialog().edit()) {
            listModels();
        }
    }

    /** Fills the lists of models and devices, which also warms the engine. It never downloads. */
    void listModels() {
        CompletableFuture.supplyAsync(() -> Sectio.builder().monitor(Monitor.SILENT).build().describe(), Jobs.THREADS)
                // After a failure, the next run fails for the same reason, and says so.
                .thenAcceptAsync(server -> choices.offer(server.modelNames(Task.TISSUE), server.modelNames(Task.TUMOR),
                        server.devices()), Platform::runLater);
    }

    /** Starts a job with the pane's choices. */
    private <T> void start(Function<Sectio, T> work, Consumer<T> done) {
        SectioBuilder builder = choices.builder().consent(Questions::consent);
        live.focusViewer();
        jobs.start(monitor -> work.apply(builder.monitor(monitor).build()), result -> {
            qupath.refreshProject();
            offerClasses();
            listModels();
            done.accept(result);
        });
    }

    private static <T> T require(T value, String refusal) {
        return Optional.ofNullable(value).orElseThrow(() -> new SectioException(Strings.get(refusal)));
    }

    /** The first line goes in the pane, and a list that needs attention in a window. */
    private void report(Object report, boolean needsAttention) {
        jobs.say(report.toString().lines().findFirst().orElseThrow());
        if (needsAttention) {
            Dialogs.builder().title(Strings.get("title")).content(Controls.report(report.toString(), 180))
                    .buttons(ButtonType.CLOSE).resizable().nonModal().show();
        }
    }

    /** Puts the classes in QuPath's list, where the user picks one to correct or to draw with. */
    private void offerClasses() {
        var drawn = live.openImages().stream().flatMap(image -> Inventory.of(image.getHierarchy()).counted())
                .map(PathObject::getPathClass).filter(Objects::nonNull);
        qupath.getAvailablePathClasses().addAll(
                Stream.concat(drawn, Table.classes().stream().filter(Table::isMark).map(Annotations::pathClass))
                        .distinct().filter(each -> !qupath.getAvailablePathClasses().contains(each)).toList());
    }
}
