package qupath.ext.sectio.client;

import com.google.common.base.Ascii;

/** A model that a server has, identified by the checksum of its weights. */
public record Model(Task task, String name, String sha256, String description) {

    /** Returns how objects and tables name it: "name (start of its checksum)". */
    public String label() {
        return name + " (" + Ascii.truncate(sha256, 12, "") + ")";
    }
}
