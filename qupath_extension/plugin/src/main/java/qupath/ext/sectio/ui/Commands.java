package qupath.ext.sectio.ui;

import java.awt.image.BufferedImage;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javafx.application.Platform;
import javafx.geometry.Point2D;
import javafx.scene.control.ButtonType;
import javafx.scene.control.ContextMenu;
import javafx.scene.control.MenuItem;
import javafx.scene.control.Tab;
import javafx.scene.control.TextArea;
import javafx.stage.Window;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import qupath.ext.sectio.Sectio;
import qupath.ext.sectio.Settings;
import qupath.ext.sectio.WorkflowSteps;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.images.ProjectImage;
import qupath.ext.sectio.images.ProjectMetadata;
import qupath.ext.sectio.images.ServerPixels;
import qupath.ext.sectio.objects.Annotations;
import qupath.ext.sectio.objects.Cuts;
import qupath.ext.sectio.objects.Inventory;
import qupath.ext.sectio.objects.Selection;
import qupath.fx.dialogs.Dialogs;
import qupath.fx.utils.FXUtils;
import qupath.lib.gui.QuPathGUI;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.classes.PathClass;
import qupath.lib.projects.Project;
import qupath.lib.projects.ProjectImageEntry;

/** What the menu and the pane's buttons do. Each shows the pane, where its progress and its message appear. */
final class Commands {
    private static final Logger LOGGER = LoggerFactory.getLogger(Commands.class);

    final Jobs jobs = new Jobs();
    final Choices choices = new Choices();
    final Gestures gestures;
    final Reviewing reviewing;
    final Overlays overlays;
    final Worklist worklist;
    final Keys keys;

    private final QuPathGUI qupath;
    private final LiveImage live;
    private Tab pane;
    /** The image of the running job, if it is in no project, so that the result has nowhere to go once it closes. */
    private ImageData<BufferedImage> inProgress;

    Commands(QuPathGUI qupath) {
        this.qupath = qupath;
        live = new LiveImage(qupath);
        gestures = new Gestures(qupath, live.state);
        reviewing = new Reviewing(qupath, jobs);
        overlays = new Overlays(qupath, live.state);
        worklist = new Worklist(qupath, jobs, live.state);
        keys = new Keys(qupath, this);
        jobs.running.addListener((property, before, running) -> {
            if (running) {
                // Else Cancel inherits the focus, and the space bar, which pans the slide, would press it.
                qupath.getViewer().getView().requestFocus();
            } else {
                inProgress = null;
            }
        });
        qupath.imageDataProperty().addListener((property, before, now) -> {
            if (inProgress != null && !LiveImage.openImages(qupath).contains(inProgress)) {
                jobs.cancel();
            }
            jobs.say("");
        });
        qupath.projectProperty().addListener((property, before, now) -> {
            // A run must not go on saving into a project that was closed, and may be opened anew.
            jobs.cancel();
            if (now != null) {
                ProjectMetadata.migrate(now);
                qupath.refreshProject();
            }
        });
    }

    void showPane() {
        if (pane == null) {
            pane = SectioPane.create(qupath, this, live.state);
            // Beside the project's list of slides, between which and this tab the user goes to and fro.
            qupath.getAnalysisTabPane().getTabs().add(1, pane);
            FXUtils.makeTabUndockable(pane);
            listModels();
        }
        if (pane.getTabPane() == qupath.getAnalysisTabPane()) {
            qupath.showAnalysisPaneProperty().set(true);
            pane.getTabPane().getSelectionModel().select(pane);
        }
    }

    boolean isPaneIn(Window window) {
        return pane != null && pane.getContent().getScene() == window.getScene();
    }

    /** Returns a command for each class that the selected focus can be rejected as. */
    List<MenuItem> rejections() {
        return live.state.get().measures().stream().flatMap(measures -> measures.sections().stream())
                .flatMap(section -> section.measures().classAreasMm2().keySet().stream()).distinct()
                .filter(name -> !name.equals(Table.TUMOR)).map(name -> Controls.item(name, () -> reviewing.judge(name)))
                .toList();
    }

    void rejectAs() {
        Point2D corner = qupath.getViewer().getView().localToScreen(Controls.GAP, Controls.GAP);
        new ContextMenu(rejections().toArray(MenuItem[]::new)).show(qupath.getStage(), corner.getX(), corner.getY());
    }

    /** Has the server fit the cuts anew, if the user's grouping has left one without a fit. */
    void align() {
        ImageData<BufferedImage> imageData = qupath.getImageData();
        List<PathObject> sections = Inventory.of(imageData.getHierarchy()).sections();
        Options options = choices.options();
        if (sections.stream().anyMatch(each -> Cuts.between(each, each).isEmpty())) {
            jobs.start(monitor -> {
                Questions.consented(Settings.load(), monitor).options(options).build().align(imageData);
                return "";
            }, jobs::say);
        }
    }

    void segmentSlide() {
        showPane();
        ImageData<BufferedImage> imageData = qupath.getImageData();
        if (imageData == null) {
            jobs.warn(Strings.get("error.noImage"));
            return;
        }
        jobs.now(() -> segment(imageData, !choices.selectedOnly.get() ? Selection.WHOLE_SLIDE
                : Selection.of(List.copyOf(imageData.getHierarchy().getSelectionModel().getSelectedObjects()))));
    }

    void divide(PathObject section) {
        segment(qupath.getImageData(), Selection.of(List.of(section)).dividing());
    }

    private void segment(ImageData<BufferedImage> imageData, Selection selection) {
        Options options = choices.options();
        Project<BufferedImage> project = qupath.getProject();
        ProjectImageEntry<BufferedImage> entry = project == null ? null : project.getEntry(imageData);
        inProgress = entry == null ? imageData : null;
        jobs.start(monitor -> {
            ServerPixels.check(imageData);
            Sectio sectio = Questions.consented(Settings.load(), monitor).options(options).build();
            try (var image = new ProjectImage(project, entry)) {
                var notices = new ArrayList<>(
                        sectio.segmentLatest(entry == null ? () -> imageData : image::current, selection).notices());
                ImageData<BufferedImage> written = entry == null ? imageData : image.latest();
                if (!selection.divides()) {
                    WorkflowSteps.log(written, options, !selection.isWholeSlide());
                }
                // The user has gone on to another image.
                if (entry != null && !LiveImage.openImages(qupath).contains(written) && image.save()) {
                    ProjectMetadata.write(entry, written);
                    ProjectMetadata.sync(project);
                    notices.addFirst(Strings.format("job.savedInto", entry.getImageName()));
                }
                return notices;
            }
        }, notices -> {
            qupath.refreshProject();
            LiveImage.openImages(qupath).forEach(this::offerClasses);
            jobs.say(String.join("\n", notices));
            listModels();
        });
    }

    void segmentProject() {
        withProject(project -> Questions.images(qupath).ifPresent(images -> {
            Options options = choices.options();
            jobs.start(monitor -> Questions.consented(Settings.load(), monitor).options(options).build()
                    .segmentProject(project, images), report -> {
                        qupath.refreshProject();
                        LiveImage.openImages(qupath).forEach(this::offerClasses);
                        report(report.toString(), !report.failed().isEmpty() || !report.unsaved().isEmpty());
                        listModels();
                    });
        }));
    }

    void export() {
        showPane();
        if (qupath.getImageData() == null && qupath.getProject() == null) {
            jobs.warn(Strings.get("error.noImage"));
            return;
        }
        Questions.export(qupath).ifPresent(export -> jobs.start(export, report ->
                report(report.toString(), !report.failed().isEmpty() || !report.notSegmented().isEmpty())));
    }

    void train() {
        withProject(project -> {
            if (Settings.load().isShared()) {
                jobs.warn(Strings.get("train.localOnly"));
                return;
            }
            String device = choices.device.get();
            TrainDialog.choose(project).ifPresent(request -> jobs.start(
                    monitor -> request.run(Questions.consented(Settings.load(), monitor).device(device).build(),
                            project),
                    result -> {
                        listModels();
                        jobs.say(Strings.format("train.done", result.model().name()));
                        if (TrainDialog.showResult(result)) {
                            (request.task() == Task.TISSUE ? choices.model : choices.tumorModel)
                                    .set(result.model().name());
                        }
                    }));
        });
    }

    void settings() {
        if (new SettingsDialog().edit() && pane != null) {
            jobs.say("");
            listModels();
        }
    }

    private void withProject(Consumer<Project<BufferedImage>> command) {
        showPane();
        if (qupath.getProject() == null) {
            jobs.warn(Strings.get("error.noProject"));
        } else {
            command.accept(qupath.getProject());
        }
    }

    /** The first line goes in the pane, and a list that needs attention in a window. */
    private void report(String text, boolean needsAttention) {
        jobs.say(text.lines().findFirst().orElseThrow());
        if (needsAttention) {
            var list = new TextArea(text);
            list.setEditable(false);
            list.setWrapText(true);
            list.setMinHeight(180);
            Dialogs.builder().title(Strings.get("title")).content(list).buttons(ButtonType.CLOSE).resizable()
                    .nonModal().show();
        }
    }

    /** Puts the classes in QuPath's list, where the user picks one to correct or to draw with. */
    private void offerClasses(ImageData<BufferedImage> imageData) {
        Inventory inventory = Inventory.of(imageData.getHierarchy());
        Stream<PathClass> drawn = Stream.of(inventory.sections(), inventory.marks(), inventory.regions())
                .flatMap(List::stream).map(PathObject::getPathClass).filter(Objects::nonNull);
        qupath.getAvailablePathClasses().addAll(
                Stream.concat(drawn, Table.classes().stream().filter(Table::isMark).map(Annotations::pathClass))
                        .distinct().filter(each -> !qupath.getAvailablePathClasses().contains(each)).toList());
    }

    /** Fills the lists of models and devices, which also warms the engine. It never downloads. */
    void listModels() {
        Thread.ofPlatform().daemon().name("sectio-models").start(() -> {
            try {
                ServerInfo server = Sectio.builder().monitor(Monitor.SILENT).build().describe();
                Platform.runLater(() -> choices.offer(server));
            } catch (SectioException e) {
                // The next run fails for the same reason, and says so.
                LOGGER.debug("Could not list the models", e);
            }
        });
    }
}
