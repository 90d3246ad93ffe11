package qupath.ext.sectio.client;

import java.util.List;

/**
 * Somewhere that Sectio runs: the private engine, or a shared server.
 * Each method blocks, may be called from several threads at once, and fails with a {@link SectioException}.
 */
public interface Server extends AutoCloseable {

    /** Returns the server's version, models and devices. It also proves the connection, the token and the protocol. */
    ServerInfo describe(Monitor monitor);

    /** Segments one slide. It returns the whole result or throws, and never returns a part. */
    SlideResult segment(PixelSource pixels, Options options, Scope scope, Monitor monitor);

    /**
     * Fine-tunes a model on reviewed images. Only the private engine does this.
     *
     * @param name the new model's name: letters, digits, spaces, '-' and '_'
     * @param device as in {@link Options}
     */
    TrainResult train(
            Task task, String name, double minutes, String device, List<TrainingImage> images, Monitor monitor);

    /** Ends any running calls, and frees the connection or the process. */
    @Override
    void close();
}
