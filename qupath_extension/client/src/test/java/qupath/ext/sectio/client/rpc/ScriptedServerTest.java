package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertCancelled;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import io.grpc.InsecureServerCredentials;
import io.grpc.Status;
import io.grpc.okhttp.OkHttpServerBuilder;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.locationtech.jts.geom.Envelope;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.GeometryFactory;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.sections.Measures;
import qupath.ext.sectio.client.support.Await;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.Requests;
import qupath.ext.sectio.client.wire.DescribeRequest;
import qupath.ext.sectio.client.wire.DescribeResponse;
import qupath.ext.sectio.client.wire.PixelRequest;
import qupath.ext.sectio.client.wire.SectioGrpc;
import qupath.ext.sectio.client.wire.SegmentRequest;
import qupath.ext.sectio.client.wire.SegmentResponse;
import qupath.ext.sectio.client.wire.SlideObject;
import qupath.ext.sectio.client.wire.Summary;

/** Answers that today's Python server does not give, or not on demand, from a scripted one on loopback. */
class ScriptedServerTest {

    private static final Geometry SQUARE = new GeometryFactory().toGeometry(new Envelope(0, 9, 0, 9));

    private io.grpc.Server scripted;

    @AfterEach
    void stop() {
        scripted.shutdownNow();
    }

    @Test
    void aNewerProtocolNamesBothVersions() throws IOException {
        Server server = serve(new SectioGrpc.SectioImplBase() {
            @Override
            public void describe(DescribeRequest request, StreamObserver<DescribeResponse> responses) {
                responses.onNext(DescribeResponse.newBuilder().setProtocol(99).setVersion("9.9.9").build());
                responses.onCompleted();
            }
        });

        assertFails("9.9.9", () -> server.describe(Monitor.SILENT))
                .hasMessageContaining(Jar.VERSION);
    }

    @Test
    void aConnectionThatABusyComputerWasTooSlowForIsTriedAgain() throws IOException {
        var calls = new AtomicInteger();
        Server server = serve(new SectioGrpc.SectioImplBase() {
            @Override
            public void describe(DescribeRequest request, StreamObserver<DescribeResponse> responses) {
                calls.incrementAndGet();
                responses.onError(Status.UNAVAILABLE.withDescription("Timed out waiting for second handshake thread.")
                        .asException());
            }
        });
        assertFails("No Sectio server", () -> server.describe(Monitor.SILENT));
        assertThat(calls).hasValue(3);
    }

    @Test
    void regionsJoinTheirSectionAndTumorScoresArrive() throws IOException {
        var focus = object(SlideObject.Kind.KIND_FOCUS, 7);
        focus.getObjectBuilder().setX(1).setY(2).getMeasurementsBuilder().putValues("tumor_score", 0.9);
        var mark = object(SlideObject.Kind.KIND_MARK, 0);
        mark.getObjectBuilder().setClassName("Hair*");
        var summary = summary(5);
        summary.getSummaryBuilder().addNotices("On the CPU").addFlags("dim").getMeasurementsBuilder()
                .setNotScored("Too faint").addAreasBuilder().setClassName("Stroma: Desmoplastic").setMm2(2);

        SlideResult result = segmentWith(object(SlideObject.Kind.KIND_SECTION, 1),
                object(SlideObject.Kind.KIND_SECTION, 2), object(SlideObject.Kind.KIND_REGION, 0), focus, mark,
                        summary);

        assertThat(result.sections()).extracting(each -> each.regions().size()).containsExactly(0, 1);
        assertThat(result.sections().getLast().foci()).containsExactly(
                new SlideResult.Focus(7, SQUARE, new Measures(Map.of("tumor_score", 0.9), Map.of(), null), 1, 2));
        assertThat(result.marks()).isEqualTo(Map.of("Hair*", SQUARE));
        assertThat(result.measures())
                .isEqualTo(new Measures(Map.of(), Map.of("Stroma: Desmoplastic", 2.0), "Too faint"));
        assertThat(result.flags()).containsExactly("dim");
        assertThat(result.notices()).containsExactly("On the CPU");
    }

    @Test
    void aResultWithoutItsSummaryIsVoid() {
        assertFails("before the result was whole", () -> segmentWith(object(SlideObject.Kind.KIND_SECTION, 1)));
    }

    @Test
    void aResultThatLacksAnObjectIsVoid() {
        assertFails("1 of 2", () -> segmentWith(object(SlideObject.Kind.KIND_SECTION, 1), summary(2)));
    }

    @Test
    void readingStopsWhileTheServerTakesNothing() throws IOException {
        Server server = serve(new SectioGrpc.SectioImplBase() {
            @Override
            public StreamObserver<SegmentRequest> segment(StreamObserver<SegmentResponse> responses) {
                ((ServerCallStreamObserver<SegmentResponse>) responses).disableAutoRequest();
                var request = PixelRequest.newBuilder().setWidth(1024).setHeight(1024).setDownsample(1);
                IntStream.range(0, 100).forEach(id ->
                        responses.onNext(SegmentResponse.newBuilder().setPixelRequest(request.setId(id)).build()));
                return new Deaf();
            }
        });
        var reads = new AtomicInteger();
        var lastRead = new AtomicReference<>(Instant.MAX);
        Pictures counted = Pictures.glass(1024, 1024).before(() -> {
            reads.incrementAndGet();
            lastRead.set(Instant.now());
        });
        Monitor untilQuiet = Await.cancelledWhen(() -> Instant.now().minusSeconds(1).isAfter(lastRead.get()));

        assertCancelled(() -> server.segment(counted, Options.DEFAULTS, Requests.WHOLE_SLIDE, untilQuiet));
        assertThat(reads.get()).isBetween(1, counted.parallelism() + 2);
    }

    private SlideResult segmentWith(SegmentResponse.Builder... script) throws IOException {
        return serve(new SectioGrpc.SectioImplBase() {
            @Override
            public StreamObserver<SegmentRequest> segment(StreamObserver<SegmentResponse> responses) {
                Stream.of(script).forEach(response -> responses.onNext(response.build()));
                responses.onCompleted();
                return new Deaf();
            }
        }).segment(Pictures.glass(), Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT);
    }

    private Server serve(SectioGrpc.SectioImplBase service) throws IOException {
        var loopback = new InetSocketAddress("127.0.0.1", 0);
        scripted = OkHttpServerBuilder.forPort(loopback, InsecureServerCredentials.create())
                .addService(service).build().start();
        return Requests.onLoopback(scripted.getPort(), "token");
    }

    private static SegmentResponse.Builder object(SlideObject.Kind kind, int number) {
        return SegmentResponse.newBuilder().setObject(SlideObject.newBuilder()
                .setKind(kind).setNumber(number).setGeometry(WkbChunks.split(SQUARE).getFirst()));
    }

    private static SegmentResponse.Builder summary(int objects) {
        return SegmentResponse.newBuilder().setSummary(Summary.newBuilder().setObjectCount(objects));
    }

    private static final class Deaf implements StreamObserver<SegmentRequest> {

        @Override
        public void onNext(SegmentRequest request) {
        }

        @Override
        public void onError(Throwable failure) {
        }

        @Override
        public void onCompleted() {
        }
    }
}
