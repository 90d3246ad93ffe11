package qupath.ext.sectio.client.rpc;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Model;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource.ImageInfo;
import qupath.ext.sectio.client.Progress;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.SlideResult.Focus;
import qupath.ext.sectio.client.SlideResult.Section;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.sections.Facts;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.sections.Table;
import qupath.ext.sectio.client.wire.Image;
import qupath.ext.sectio.client.wire.Label;
import qupath.ext.sectio.client.wire.Measurements;
import qupath.ext.sectio.client.wire.Probabilities;
import qupath.ext.sectio.client.wire.Protocol;
import qupath.ext.sectio.client.wire.SegmentRequest;
import qupath.ext.sectio.client.wire.Shape;
import qupath.ext.sectio.client.wire.Shape.Role;
import qupath.ext.sectio.client.wire.SlideObject;
import qupath.ext.sectio.client.wire.Start;
import qupath.ext.sectio.client.wire.Summary;
import qupath.ext.sectio.client.wire.TrainImage;
import qupath.ext.sectio.client.wire.TrainRequest;
import qupath.ext.sectio.client.wire.TrainStart;
import qupath.ext.sectio.client.wire.WkbChunk;

/** Translates between the public records and the wire's messages. */
final class Messages {

    /** Returns what a client says before the server starts on a slide. */
    static List<SegmentRequest> segmentOpening(ImageInfo image, Options options, Scope scope) {
        var start = Start.newBuilder()
                .setProtocol(Protocol.PROTOCOL_VERSION_VALUE)
                .setImage(write(image))
                .setShapeCount(scope.within().size() + scope.fixed().size() + scope.excluded().size()
                        + scope.cores().size() + scope.marks().size());
        start.getOptionsBuilder()
                .setModel(options.model())
                .setTumorModel(options.tumorModel())
                .setDevice(options.device())
                .setKeepPen(options.keepPen())
                .setMinSectionMm2(options.minSectionMm2())
                .setTta(options.tta())
                .setSections(options.sections())
                .setBlur(options.blur());
        var requests = new ArrayList<>(List.of(SegmentRequest.newBuilder().setStart(start).build()));
        scope.within().forEach(area -> requests.addAll(shape(Role.ROLE_WITHIN, "", area, Facts.NONE)));
        scope.excluded().forEach(area -> requests.addAll(shape(Role.ROLE_EXCLUDED, "", area, Facts.NONE)));
        scope.cores().forEach((name, core) -> requests.addAll(shape(Role.ROLE_CORE, name, core, Facts.NONE)));
        scope.marks().forEach((name, mark) -> requests.addAll(shape(Role.ROLE_MARK, name, mark, Facts.NONE)));
        scope.fixed().forEach(fixed ->
                requests.addAll(shape(Role.ROLE_FIXED_SECTION, fixed.id(), fixed.geometry(), fixed.facts())));
        return requests;
    }

    /** Returns what a client says before the server starts to train. */
    static List<TrainRequest> trainOpening(
            Task task, String name, double minutes, String device, List<TrainingImage> images) {
        var start = TrainStart.newBuilder()
                .setProtocol(Protocol.PROTOCOL_VERSION_VALUE)
                .setTask(task.name().toLowerCase(Locale.ROOT))
                .setDevice(device)
                .setName(name)
                .setMinutes(minutes)
                .setLabelCount(images.stream().mapToInt(image -> image.labels().size()).sum());
        var requests = new ArrayList<TrainRequest>();
        for (int index = 0; index < images.size(); index++) {
            TrainingImage image = images.get(index);
            start.addImages(TrainImage.newBuilder()
                    .setImage(write(image.pixels().info())).setName(image.name()).setCaseId(image.caseId()));
            for (TrainingImage.Label label : image.labels()) {
                for (WkbChunk chunk : WkbChunks.split(label.geometry())) {
                    var piece = Label.newBuilder().setImage(index).setClassName(label.className()).setGeometry(chunk);
                    requests.add(TrainRequest.newBuilder().setLabel(piece).build());
                }
            }
        }
        requests.addFirst(TrainRequest.newBuilder().setStart(start).build());
        return requests;
    }

    static List<Model> read(List<qupath.ext.sectio.client.wire.Model> models) {
        return models.stream().map(Messages::read).toList();
    }

    static Model read(qupath.ext.sectio.client.wire.Model model) {
        Task task = model.getTask().equals("tumor") ? Task.TUMOR : Task.TISSUE;
        return new Model(task, model.getName(), model.getSha256(), model.getDescription());
    }

    static Progress read(qupath.ext.sectio.client.wire.Progress progress) {
        return progress.getQueuePlace() == 0 ? new Progress(progress.getStage(), progress.getFraction())
                : Progress.of("Waiting for the server: number " + progress.getQueuePlace() + " in the queue");
    }

    private static Image write(ImageInfo image) {
        return Image.newBuilder().setWidth(image.width()).setHeight(image.height())
                .setUmPerPxX(image.umPerPxX()).setUmPerPxY(image.umPerPxY())
                .addAllDownsamples(image.downsamples())
                .setTileWidth(image.tileWidth()).setTileHeight(image.tileHeight())
                .setSixteenBit(image.sixteenBit()).build();
    }

    private static List<SegmentRequest> shape(Role role, String id, Geometry geometry, Facts facts) {
        var word = qupath.ext.sectio.client.wire.Facts.newBuilder()
                .setPiece(facts.piece()).setBest(facts.best()).setCore(facts.core());
        return WkbChunks.split(geometry).stream()
                .map(chunk -> Shape.newBuilder().setRole(role).setId(id).setGeometry(chunk).setFacts(word))
                .map(shape -> SegmentRequest.newBuilder().setShape(shape).build())
                .toList();
    }

    /** Gathers a slide's objects as they arrive, and gives them up only when the summary shows that all are in. */
    static final class ResultAssembler {
        private final WkbChunks chunks = new WkbChunks();
        private final List<Section> sections = new ArrayList<>();
        private final Map<String, Geometry> marks = new LinkedHashMap<>();
        private ByteString heatMap = ByteString.EMPTY;
        private double heatMapUm;
        private int count;

        void add(Probabilities piece) {
            if (piece.getClassName().equals(Table.TUMOR)) {
                heatMap = heatMap.concat(piece.getPng());
                heatMapUm = piece.getUmPerPx();
            }
        }

        void add(SlideObject object) {
            chunks.join(object.getGeometry()).ifPresent(geometry -> addWhole(object, geometry));
        }

        SlideResult finish(Summary summary) {
            if (count != summary.getObjectCount()) {
                throw Statuses.malformed(count + " of " + summary.getObjectCount() + " objects arrived");
            }
            return new SlideResult(sections, marks, read(summary.getModelsList()), measures(summary.getMeasurements()),
                    List.copyOf(summary.getFlagsList()),
                    summary.getDroppedSections(), List.copyOf(summary.getNoticesList()), microarray(summary),
                    Optional.of(heatMap).filter(png -> !png.isEmpty())
                            .map(png -> new SlideResult.Probabilities(png.toByteArray(), heatMapUm)));
        }

        private void addWhole(SlideObject object, Geometry geometry) {
            count++;
            Measures measures = measures(object.getMeasurements());
            switch (object.getKind()) {
                case KIND_SECTION -> sections.add(new Section(object.getNumber(), geometry,
                        Optional.of(object.getFixedId()).filter(id -> !id.isEmpty()), facts(object), measures,
                        new LinkedHashMap<>(), new ArrayList<>()));
                case KIND_MARK -> marks.put(object.getClassName(), geometry);
                case KIND_REGION -> sections.getLast().regions().put(object.getClassName(), geometry);
                case KIND_FOCUS -> sections.getLast().foci().add(
                        new Focus(object.getNumber(), geometry, measures, object.getX(), object.getY()));
                default -> throw Statuses.malformed("an object is of an unknown kind");
            }
        }

        private static Optional<SlideResult.Microarray> microarray(Summary summary) {
            return Optional.of(summary.getMicroarray()).filter(grid -> summary.hasMicroarray()).map(grid ->
                    new SlideResult.Microarray(grid.getColumns(), grid.getCoreDiameterUm(), grid.getPlacesList()
                            .stream().map(at -> new SlideResult.Place(at.getName(), at.getX(), at.getY())).toList()));
        }

        private static Facts facts(SlideObject section) {
            var facts = section.getFacts();
            return new Facts(facts.getName(), facts.getPiece(), facts.getBest(), facts.getToBestList(),
                    facts.getCore(), facts.getCorrected(), facts.getReviewed());
        }

        private static Measures measures(Measurements message) {
            var areas = new LinkedHashMap<String, Double>();
            message.getAreasList().forEach(area -> areas.put(area.getClassName(), area.getMm2()));
            return new Measures(message.getValuesMap(), areas, message.hasNotScored() ? message.getNotScored() : null);
        }
    }
}
