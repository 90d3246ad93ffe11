package qupath.ext.sectio.client;

/** A model that a server has, identified by the checksum of its weights. */
public record Model(Task task, String name, String sha256, String description) {
}
