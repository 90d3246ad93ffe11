package qupath.ext.sectio.client.rpc;

import io.grpc.MethodDescriptor;
import io.grpc.StatusRuntimeException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.ServerInfo;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.TrainResult;
import qupath.ext.sectio.client.TrainingImage;
import qupath.ext.sectio.client.rpc.Messages.ResultAssembler;
import qupath.ext.sectio.client.wire.DescribeRequest;
import qupath.ext.sectio.client.wire.DescribeResponse;
import qupath.ext.sectio.client.wire.Protocol;
import qupath.ext.sectio.client.wire.SectioGrpc;
import qupath.ext.sectio.client.wire.SegmentRequest;
import qupath.ext.sectio.client.wire.TrainRequest;

/**
 * A running server, reached by address and token. Each call has a connection of its own,
 * so one that failed, or a server that was restarted, has no bearing on the next.
 * Each method blocks, may be called from several threads at once, and fails with a {@link SectioException}.
 */
public final class Server {

    private static final int MOST_ATTEMPTS = 3;

    private final Endpoint endpoint;
    private final String token;
    private final UnaryOperator<SectioException> whenLost;

    private Server(Endpoint endpoint, String token, UnaryOperator<SectioException> whenLost) {
        this.endpoint = endpoint;
        this.whenLost = whenLost;
        this.token = Objects.requireNonNullElse(token, "").strip();
        if (this.token.isEmpty()) {
            throw new SectioException("The server needs a token. Ask whoever runs it for one.");
        }
        if (!this.token.matches("[!-~]+")) {
            throw new SectioException(
                    "The token holds a character that no token has, such as an accent or a space. Copy it again.");
        }
    }

    /**
     * Checks the settings, and touches no network until the first call.
     * Connections are encrypted unless the server is on this computer and there is no CA file.
     *
     * @param address "host:port", or "host" for the default port
     * @param caFile PEM certificates to trust; if empty, those that SECTIO_CA_FILE names, or else the system's
     */
    public static Server connect(String address, String token, Optional<Path> caFile) {
        Optional<Path> trusted = caFile.or(() ->
                Optional.ofNullable(System.getenv("SECTIO_CA_FILE")).filter(name -> !name.isBlank()).map(Path::of));
        return new Server(Endpoint.parse(address, trusted), token, failure -> failure);
    }

    /** Returns an unencrypted server on this computer, whose owner hears of a broken connection and explains it. */
    public static Server onLoopback(int port, String token, UnaryOperator<SectioException> whenLost) {
        return new Server(Endpoint.parse("127.0.0.1:" + port, Optional.empty()), token, whenLost);
    }

    /** Returns the server's version, models and devices. It also proves the connection, the token and the protocol. */
    public ServerInfo describe(Monitor monitor) {
        DescribeResponse response = converse(SectioGrpc.getDescribeMethod(),
                List.of(DescribeRequest.getDefaultInstance()), 1, monitor, (call, only) -> true);
        if (response.getProtocol() != Protocol.PROTOCOL_VERSION_VALUE) {
            throw new SectioException("The server runs Sectio " + response.getVersion()
                    + ", which cannot work with this extension, " + Jar.VERSION + ". Update the older one.");
        }
        return new ServerInfo(response.getVersion(), Messages.read(response.getModelsList()),
                List.copyOf(response.getDevicesList()));
    }

    /** Segments one slide. It returns the whole result or throws, and never returns a part. */
    public SlideResult segment(PixelSource pixels, Options options, Scope scope, Monitor monitor) {
        var assembler = new ResultAssembler();
        List<SegmentRequest> opening = Messages.segmentOpening(pixels.info(), options, scope);
        var last = converse(SectioGrpc.getSegmentMethod(), opening, pixels.parallelism(), monitor, (call, response) -> {
            switch (response.getKindCase()) {
                case PIXEL_REQUEST -> call.send(() -> List.of(SegmentRequest.newBuilder()
                        .setPixels(PixelAnswers.answer(response.getPixelRequest(), pixels)).build()));
                case PROGRESS -> monitor.report(Messages.read(response.getProgress()));
                case OBJECT -> assembler.add(response.getObject());
                case PROBABILITIES -> assembler.add(response.getProbabilities());
                default -> { } // The summary, or a newer server's addition, which the same protocol lets us ignore.
            }
            return response.hasSummary();
        });
        return assembler.finish(last.getSummary());
    }

    /** Fine-tunes a model on reviewed images. Only the private engine does this. */
    public TrainResult train(
            Task task, String name, double minutes, String device, List<TrainingImage> images, Monitor monitor) {
        List<TrainRequest> opening = Messages.trainOpening(task, name, minutes, device, images);
        int readers = images.stream().mapToInt(image -> image.pixels().parallelism()).min().orElse(1);
        var summary = converse(SectioGrpc.getTrainMethod(), opening, readers, monitor, (call, response) -> {
            if (response.hasPixelRequest()) {
                PixelSource pixels = images.get(response.getPixelRequest().getImage()).pixels();
                call.send(() -> List.of(TrainRequest.newBuilder()
                        .setPixels(PixelAnswers.answer(response.getPixelRequest(), pixels)).build()));
            } else if (response.hasProgress()) {
                monitor.report(Messages.read(response.getProgress()));
            }
            return response.hasSummary();
        }).getSummary();
        return new TrainResult(Messages.read(summary.getModel()), summary.getImproved(), summary.getReport());
    }

    /** Opens a call, hands on the server's messages, and returns the one that the listener says is the last. */
    private <Q, A> A converse(MethodDescriptor<Q, A> method, List<Q> opening, int threads, Monitor monitor,
            BiPredicate<Call<Q, A>, A> listener) {
        for (int attempt = 1; ; attempt++) {
            var call = new Call<>(endpoint, token, method, threads);
            try (call) {
                call.send(() -> opening);
                return Stream.generate(() -> call.next(monitor)).filter(message -> listener.test(call, message))
                        .findFirst().orElseThrow();
            } catch (StatusRuntimeException e) {
                // The transport gives its own threads a second to start, which is too little on a busy computer.
                if (attempt == MOST_ATTEMPTS || !e.getMessage().contains("handshake thread")) {
                    throw Statuses.refusal(e.getStatus(), endpoint).map(SectioException::new).orElseGet(() ->
                            whenLost.apply(new SectioException(Statuses.loss(e, endpoint, call.wasAnswered()), e)));
                }
            }
        }
    }
}
