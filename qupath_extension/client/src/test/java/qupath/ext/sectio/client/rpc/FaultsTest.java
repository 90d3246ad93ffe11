package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertCancelled;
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
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.client.Jar;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.SlideResult;
import qupath.ext.sectio.client.Task;
import qupath.ext.sectio.client.support.Await;
import qupath.ext.sectio.client.support.Pictures;
import qupath.ext.sectio.client.support.PythonServer;
import qupath.ext.sectio.client.support.Requests;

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

        assertCancelled(() -> segment(slow, Await.cancelledWhen(reading::get)));
        assertThat(finished).isTrue();
    }

    @Test
    void anInterruptCancelsAndIsKept() {
        Pictures interrupting = Pictures.glass().before(Thread.currentThread()::interrupt);

        assertCancelled(() -> segment(interrupting, Monitor.SILENT));
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void aBusyServerShowsThePlaceInTheQueueAndThenRefuses() {
        var first = Await.inBackground(() -> segment(stalling, Monitor.SILENT));
        Await.until(() -> reading.get() || first.isDone());
        var stages = new CopyOnWriteArrayList<String>();
        var second = Await.inBackground(() ->
                segment(Pictures.glass(), progress -> stages.add(progress.stage())));
        Await.until(() -> !stages.isEmpty() || second.isDone());

        assertFails("busy", () -> segment(Pictures.glass(), Monitor.SILENT));
        released.set(true);
        assertThat(stages).contains("Waiting for the server: number 1 in the queue");
        assertThat(second.join()).isEqualTo(first.join());
    }

    @Test
    void aFailedReadNamesItsCause() {
        Pictures broken = Pictures.glass().before(() -> {
            throw new IOException("Corrupt JPEG data");
        });

        assertFails("Corrupt JPEG", () -> segment(broken, Monitor.SILENT));
    }

    @Test
    void aWrongTokenIsRefusedAndNotRepeated() {
        Server stranger = Requests.onLoopback(port, "not-the-token");

        assertFails("refused the token", () -> stranger.describe(Monitor.SILENT))
                .hasMessageNotContaining("not-the-token");
        assertFails("refused the token",
                () -> stranger.segment(Pictures.glass(), Options.DEFAULTS, Requests.WHOLE_SLIDE, Monitor.SILENT));
    }

    @Test
    void aPastedAddressAndTokenWork() {
        Server pasted = Server.connect(
                " http://LocalHost:" + port + "/\n", PythonServer.TOKEN + " \r\n", Optional.empty());

        assertThat(pasted.describe(Monitor.SILENT).version()).isEqualTo(Jar.VERSION);
    }

    @Test
    void theServersRefusalsKeepTheirWords() {
        assertFails("Gewebe für alle", () -> server.segment(
                Pictures.glass(), Requests.withModel("Gewebe für alle"), Requests.WHOLE_SLIDE, Monitor.SILENT));
        assertFails("µm", () -> segment(Pictures.of(Pictures.glass().picture(), 900), Monitor.SILENT));
        assertFails("train", () -> server.train(Task.TISSUE, "new", 1, "cpu", List.of(), Monitor.SILENT));
    }

    @Test
    void aClosedPortIsUnreachable() throws IOException {
        // Bound but not listening, so that nothing else can take the port meanwhile.
        try (var socket = new Socket()) {
            socket.bind(new InetSocketAddress("127.0.0.1", 0));

            assertFails("127.0.0.1:" + socket.getLocalPort(),
                    () -> Requests.onLoopback(socket.getLocalPort(), "x").describe(Monitor.SILENT));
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

            assertThat(server.describe(Monitor.SILENT).version()).isEqualTo(Jar.VERSION);
        } finally {
            ProxySelector.setDefault(original);
        }
    }

    private SlideResult segment(PixelSource pixels, Monitor monitor) {
        return server.segment(pixels, Options.DEFAULTS, Requests.WHOLE_SLIDE, monitor);
    }
}
