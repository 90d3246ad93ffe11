package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.SectioException.Kind;
import qupath.ext.sectio.client.Server;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.Version;
import qupath.ext.sectio.client.support.Await;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.client.wire.SectioGrpc;
import qupath.ext.sectio.client.wire.SegmentRequest;
import qupath.ext.sectio.client.wire.Start;

/** What goes wrong between the client and the real Python server. */
class FaultsTest {

    private final int port = PythonServer.shared().port();
    private final Server server = PythonServer.shared().client();
    private final AtomicBoolean reading = new AtomicBoolean();
    private final AtomicBoolean released = new AtomicBoolean();
    private final Pictures stalling = Pictures.glass().before(() -> {
        reading.set(true);
        Await.until(released::get);
    });

    @AfterEach
    void theServerStillWorks() {
        released.set(true);
        assertThat(segment(Pictures.glass(), Monitor.SILENT).models()).isNotEmpty();
    }

    @Test
    void cancelEndsTheCallOnceTheRunningReadIsDone() {
        var finished = new AtomicBoolean();
        Pictures slow = Pictures.glass().before(() -> {
            reading.set(true);
            LockSupport.parkNanos(Duration.ofMillis(500).toNanos());
            finished.set(!Thread.currentThread().isInterrupted());
        });

        assertFails(Kind.CANCELLED, () -> segment(slow, Await.cancelledWhen(reading::get)));
        assertThat(finished).isTrue();
    }

    @Test
    void anInterruptCancelsAndIsKept() {
        Pictures interrupting = Pictures.glass().before(Thread.currentThread()::interrupt);

        assertFails(Kind.CANCELLED, () -> segment(interrupting, Monitor.SILENT));
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void closingCancels() {
        assertFails(Kind.CANCELLED, () -> segment(Pictures.glass().before(server::close), Monitor.SILENT));
    }

    @Test
    void aBusyServerShowsThePlaceInTheQueueAndThenRefuses() {
        var first = Await.inBackground(() -> segment(stalling, Monitor.SILENT));
        Await.until(() -> reading.get() || first.isDone());
        var place = new AtomicInteger();
        var second = Await.inBackground(() ->
                segment(Pictures.glass(), progress -> place.accumulateAndGet(progress.queuePlace(), Math::max)));
        Await.until(() -> place.get() > 0 || second.isDone());

        assertFails(Kind.EXHAUSTED, () -> segment(Pictures.glass(), Monitor.SILENT)).hasMessageContaining("busy");
        released.set(true);
        assertThat(place).hasValue(1);
        assertThat(second.join()).isEqualTo(first.join());
    }

    @Test
    void aFailedReadNamesItsCause() {
        Pictures broken = Pictures.glass().before(() -> {
            throw new IOException("Corrupt JPEG data");
        });

        assertFails(Kind.UNREADABLE_IMAGE, () -> segment(broken, Monitor.SILENT)).hasMessageContaining("Corrupt JPEG");
    }

    @Test
    void aWrongTokenIsRefusedAndNotRepeated() {
        Server stranger = RemoteServer.onLoopback(port, "not-the-token");

        assertFails(Kind.WRONG_TOKEN, () -> stranger.describe(Monitor.SILENT))
                .hasMessageNotContaining("not-the-token");
        assertFails(Kind.WRONG_TOKEN,
                () -> stranger.segment(Pictures.glass(), Options.DEFAULTS, Scope.WHOLE_SLIDE, Monitor.SILENT));
    }

    @Test
    void aPastedAddressAndTokenWork() {
        Server pasted = RemoteServer.connect(" http://LocalHost:" + port + "/\n", PythonServer.TOKEN + " \r\n", null);

        assertThat(pasted.describe(Monitor.SILENT).version()).isEqualTo(Version.current());
    }

    @Test
    void theServersRefusalsKeepTheirWords() {
        assertFails(Kind.UNKNOWN_MODEL, () -> server.segment(
                Pictures.glass(), Options.DEFAULTS.withModel("Gewebe für alle"), Scope.WHOLE_SLIDE, Monitor.SILENT))
                .hasMessageContaining("Gewebe für alle");
        assertFails(Kind.INVALID_INPUT, () -> segment(Pictures.of(Pictures.glass().picture(), 900), Monitor.SILENT))
                .hasMessageContaining("µm");
        assertFails(Kind.NOT_ALLOWED, () -> server.train(Task.TISSUE, "new", 1, "cpu", List.of(), Monitor.SILENT));
    }

    @Test
    void anotherProtocolIsAVersionMismatch() {
        Endpoint endpoint = Endpoint.parse("localhost:" + port, Optional.empty());
        try (var call = new Call<>(endpoint, PythonServer.TOKEN, SectioGrpc.getSegmentMethod(), 1)) {
            call.send(() -> List.of(SegmentRequest.newBuilder().setStart(Start.newBuilder().setProtocol(99)).build()));

            assertFails(Kind.VERSION_MISMATCH, () -> call.next(Monitor.SILENT)).hasMessageContaining("Update");
        }
    }

    @Test
    void aClosedPortIsUnreachable() throws IOException {
        // Bound but not listening, so that nothing else can take the port meanwhile.
        try (var socket = new Socket()) {
            socket.bind(new InetSocketAddress("127.0.0.1", 0));

            assertFails(Kind.UNREACHABLE,
                    () -> RemoteServer.onLoopback(socket.getLocalPort(), "x").describe(Monitor.SILENT))
                    .hasMessageContaining("127.0.0.1:" + socket.getLocalPort());
        }
    }

    @Test
    void loopbackIgnoresTheSystemsProxies() throws IOException {
        ProxySelector original = ProxySelector.getDefault();
        try (var dead = new Socket()) {
            dead.bind(new InetSocketAddress("127.0.0.1", 0));
            ProxySelector.setDefault(new ProxySelector() {
                @Override
                public List<Proxy> select(URI uri) {
                    Proxy.Type type = uri.getScheme().equals("socket") ? Proxy.Type.SOCKS : Proxy.Type.HTTP;
                    return List.of(new Proxy(type, dead.getLocalSocketAddress()));
                }

                @Override
                public void connectFailed(URI uri, SocketAddress address, IOException failure) {
                }
            });

            assertThat(server.describe(Monitor.SILENT).version()).isEqualTo(Version.current());
        } finally {
            ProxySelector.setDefault(original);
        }
    }

    private SlideResult segment(PixelSource pixels, Monitor monitor) {
        return server.segment(pixels, Options.DEFAULTS, Scope.WHOLE_SLIDE, monitor);
    }
}
