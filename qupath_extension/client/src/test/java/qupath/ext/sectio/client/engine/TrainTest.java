package qupath.ext.sectio.client.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.awt.Color;
import java.awt.Graphics2D;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.GeometryFactory;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.rpc.Server;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Python;
import qupath.ext.sectio.client.support.Requests;

/** Training in the real engine, on pixels that it pulls from Java. */
class TrainTest {

    @Test
    void aTrainedModelIsListedSegmentsAndIsNeverReplaced(@TempDir Path home) {
        Set<Integer> read = ConcurrentHashMap.newKeySet();
        List<TrainingImage> images = IntStream.range(0, 3).mapToObj(index -> image(index, read)).toList();
        try (Engine engine = Engine.shared(Homes.withEnvironment(home, Python.VENV))) {
            Server server = EngineTest.server(engine);
            var stages = new ArrayList<Progress>();

            TrainResult trained = server.train(Task.TISSUE, "Our lab", 0.01, "cpu", images, stages::add);

            assertThat(read).containsExactlyInAnyOrder(0, 1, 2);
            assertThat(stages).isNotEmpty();
            assertThat(trained.report()).isNotBlank();
            assertThat(server.describe(Monitor.SILENT).models()).contains(trained.model());
            Options ours = Requests.withModel("Our lab");
            assertThat(server.segment(Pictures.glass(), ours, Requests.WHOLE_SLIDE, Monitor.SILENT).models())
                    .extracting(Model::sha256).containsExactly(trained.model().sha256());
            assertFails("already", () -> server.train(Task.TISSUE, "Our lab", 0.01, "cpu", images, Monitor.SILENT));
        }
    }

    private static TrainingImage image(int index, Set<Integer> read) {
        int left = 60 + 40 * index;
        Pictures slide = Pictures.glass(400, 400).before(() -> read.add(index));
        Graphics2D graphics = slide.picture().createGraphics();
        graphics.setColor(new Color(0xC878B4));
        graphics.fillRect(left, 100, 200, 200);
        graphics.dispose();
        Geometry section = new GeometryFactory().toGeometry(new Envelope(left, left + 200, 100, 300));
        return new TrainingImage("Slide " + index, "", slide, List.of(new TrainingImage.Label("Tissue", section)));
    }
}
