package qupath.ext.sectio.client.rpc;

import com.google.common.util.concurrent.Uninterruptibles;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import qupath.ext.sectio.client.Monitor;
import qupath.ext.sectio.client.SectioException;

/**
 * One gRPC call. The calling thread takes the server's messages in order, while a pool makes and sends ours.
 * Both directions wait for the slower end, so memory does not grow with the slide.
 */
final class Call<Q, A> implements AutoCloseable {

    private static final Metadata.Key<String> AUTHORIZATION =
            Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
    private static final Duration CONNECT_LIMIT = Duration.ofSeconds(20);
    private static final Duration READERS_LIMIT = Duration.ofSeconds(5);
    private static final int CANCEL_CHECK_MILLIS = 50;
    private static final int MESSAGES_AHEAD = 16;

    private final Endpoint endpoint;
    private final ManagedChannel channel;
    private final ClientCall<Q, A> call;
    private final ExecutorService senders;
    private final Instant connectBy = Instant.now().plus(CONNECT_LIMIT);
    /** Each entry returns a message, or throws what ended the call. */
    private final BlockingQueue<Supplier<A>> inbox = new LinkedBlockingQueue<>();
    private volatile boolean answered;
    private volatile boolean ended;

    Call(Endpoint endpoint, String token, MethodDescriptor<Q, A> method, int threads) {
        this.endpoint = endpoint;
        channel = endpoint.open();
        call = channel.newCall(method, CallOptions.DEFAULT);
        senders = Executors.newFixedThreadPool(
                Math.max(1, threads), Thread.ofPlatform().name("sectio-pixels-", 1).daemon().factory());
        var headers = new Metadata();
        headers.put(AUTHORIZATION, "Bearer " + token);
        call.start(new Events(), headers);
        call.request(MESSAGES_AHEAD);
    }

    /** Waits for the server's next message. The end of the call is a failure, as the caller still expects one. */
    A next(Monitor monitor) {
        while (true) {
            monitor.checkCancelled();
            Supplier<A> event = poll();
            if (event != null) {
                A message = event.get();
                call.request(1);
                return message;
            }
            boolean connecting = !answered && channel.getState(false) != ConnectivityState.READY;
            if (connecting && Instant.now().isAfter(connectBy)) {
                throw Statuses.explain(Status.UNAVAILABLE, endpoint, false);
            }
        }
    }

    /** Makes the messages on another thread, and sends them in order. If making them fails, so does the call. */
    void send(Supplier<List<Q>> messages) {
        senders.execute(() -> {
            try {
                if (!ended) {
                    messages.get().forEach(this::sendWhenReady);
                }
            } catch (RuntimeException | Error e) {
                inbox.add(() -> {
                    throw e;
                });
            }
        });
    }

    synchronized void sendLast(Q message) {
        if (!ended) {
            call.sendMessage(message);
            call.halfClose();
        }
    }

    /** Ends the call, from any thread. */
    synchronized void cancel() {
        ended = true;
        inbox.add(() -> {
            throw SectioException.cancelled();
        });
        call.cancel("The client ended the call.", null);
        notifyAll();
    }

    /**
     * Lets running reads finish, since the caller may close the image next.
     * They are not interrupted: that would close the file under readers built on NIO, for the viewer too.
     */
    @Override
    public void close() {
        cancel();
        channel.shutdownNow();
        senders.shutdown();
        Uninterruptibles.awaitTerminationUninterruptibly(senders, READERS_LIMIT);
    }

    private Supplier<A> poll() {
        try {
            return inbox.poll(CANCEL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw SectioException.cancelled();
        }
    }

    private synchronized void sendWhenReady(Q message) {
        try {
            while (!ended && !call.isReady()) {
                wait();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw SectioException.cancelled();
        }
        if (!ended) {
            call.sendMessage(message);
        }
    }

    private final class Events extends ClientCall.Listener<A> {

        @Override
        public void onMessage(A message) {
            answered = true;
            inbox.add(() -> message);
        }

        @Override
        public void onReady() {
            synchronized (Call.this) {
                Call.this.notifyAll();
            }
        }

        @Override
        public void onClose(Status status, Metadata trailers) {
            inbox.add(() -> {
                throw Statuses.explain(status, endpoint, answered);
            });
        }
    }
}
