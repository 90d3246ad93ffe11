package qupath.ext.sectio;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.support.PythonServer;

class TrainTest {
    @TempDir
    private Path folder;

    @Test
    void aModelLearnsFromReviewedImagesAndNamesItsResults() throws Exception {
        var project = Slides.project(folder, "a.tif", "b.tif", "unreviewed.tif");
        Sectio sectio = Slides.sectio().build();
        sectio.segmentProject(project);
        assertFails("reviewed", () -> sectio.trainTissue(project, "Ours", 0.02));
        for (var entry : project.getImageList().subList(0, 2)) {
            var imageData = entry.readImageData();
            Review.markOutlines(imageData, true);
            entry.saveImageData(imageData);
            entry.getMetadata().put("Case ID", " " + entry.getID());
        }
        try (var reviewed = new ReviewedImages()) {
            assertThat(reviewed.open(project, Task.TISSUE, Monitor.SILENT))
                    .extracting(image -> image.name() + " " + image.caseId()).containsExactly("a.tif 1", "b.tif 2");
        }

        TrainResult trained = sectio.trainTissue(project, "Ours", 0.02);

        assertThat(trained.report()).isNotBlank();
        assertThat(sectio.describe().modelNames(Task.TISSUE)).contains("Ours");
        SectioResult result = Slides.sectio().model("Ours").build().segment(Slides.demo());
        assertThat(result.sections().getFirst().getMetadata().get("sectio.model"))
                .isEqualTo("Ours (" + trained.model().sha256().substring(0, 12) + ")");
    }

    @Test
    void aSharedServerIsNeverAskedToTrain() throws Exception {
        var project = Slides.project(folder);
        Sectio shared = Slides.sectio().server("127.0.0.1:" + PythonServer.shared().port()).token(PythonServer.TOKEN)
                .build();
        assertFails("only on this computer", () -> shared.trainTissue(project, "Theirs", 1));
    }
}
