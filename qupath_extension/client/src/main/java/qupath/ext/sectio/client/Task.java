package qupath.ext.sectio.client;

/** What a model does. */
public enum Task {
    TISSUE,
    TUMOR
}
