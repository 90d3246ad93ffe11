package qupath.ext.sectio.client.rpc;

import com.google.common.base.Throwables;
import com.google.common.util.concurrent.Uninterruptibles;
import io.grpc.CallOptions;
import io.grpc.ClientInterceptors;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.MetadataUtils;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import qupath.ext.sectio.client.Monitor;

/**
 * One gRPC call. The calling thread takes the server's messages in order, while a pool makes and sends ours.
 * Both directions wait for the slower end, so memory does not grow with the slide.
 */
final class Call<Q, A> implements AutoCloseable {
    private static final Duration CONNECT_LIMIT = Duration.ofSeconds(20);
    private static final Duration READERS_LIMIT = Duration.ofSeconds(5);
    private static final int CANCEL_CHECK_MILLIS = 50;

    private final ManagedChannel channel;
    private final BlockingClientCall<Q, A> call;
    private final ExecutorService senders;
    private final Instant connectBy = Instant.now().plus(CONNECT_LIMIT);
    private final AtomicReference<Throwable> failure = new AtomicReference<>();
    private final boolean isOnlyRequest;
    private boolean answered;

    Call(Endpoint endpoint, String token, MethodDescriptor<Q, A> method, int threads) {
        var headers = new Metadata();
        headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
        channel = endpoint.open();
        // On the wire, a call with one request is a stream like any other.
        isOnlyRequest = method.getType().clientSendsOneMessage();
        call = ClientCalls.blockingBidiStreamingCall(
                ClientInterceptors.intercept(channel, MetadataUtils.newAttachHeadersInterceptor(headers)),
                method.toBuilder().setType(MethodDescriptor.MethodType.BIDI_STREAMING).build(), CallOptions.DEFAULT);
        senders = Executors.newFixedThreadPool(threads, Thread.ofPlatform().name("sectio-pixels").daemon().factory());
    }

    /** Waits for the server's next message. The end of the call is a failure, as the caller still expects one. */
    A next(Monitor monitor) {
        while (true) {
            monitor.checkCancelled();
            Optional.ofNullable(failure.get()).ifPresent(Throwables::throwIfUnchecked);
            try {
                A message = call.read(CANCEL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
                answered = true;
                return Optional.ofNullable(message)
                        .orElseThrow(() -> Statuses.malformed("it ended before the result was whole"));
            } catch (TimeoutException e) {
                boolean isConnecting = !answered && channel.getState(false) != ConnectivityState.READY;
                if (isConnecting && Instant.now().isAfter(connectBy)) {
                    throw Status.UNAVAILABLE.asRuntimeException();
                }
            } catch (StatusException e) {
                throw e.getStatus().asRuntimeException();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Returns whether the server has sent anything. */
    boolean wasAnswered() {
        return answered;
    }

    /** Makes the messages on another thread, and sends them in order. If making them fails, so does the call. */
    void send(Supplier<List<Q>> messages) {
        senders.execute(() -> {
            try {
                for (Q message : senders.isShutdown() ? List.<Q>of() : messages.get()) {
                    write(message);
                }
            } catch (Throwable e) {
                // The checked ones say that the call has ended, which the reader learns for itself.
                failure.compareAndSet(null, e instanceof StatusException ? null : e);
            }
        });
    }

    /**
     * Lets running reads finish, since the caller may close the image next.
     * They are not interrupted: that would close the file under readers built on NIO, for the viewer too.
     */
    @Override
    public void close() {
        senders.shutdown();
        channel.shutdownNow();
        Uninterruptibles.awaitTerminationUninterruptibly(senders, READERS_LIMIT);
    }

    private synchronized void write(Q message) throws StatusException, InterruptedException {
        if (!senders.isShutdown() && call.write(message) && isOnlyRequest) {
            call.halfClose();
        }
    }
}
