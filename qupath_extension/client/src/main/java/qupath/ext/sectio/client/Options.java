package qupath.ext.sectio.client;

import java.util.List;
import java.util.Locale;
import java.util.Objects;

/**
 * What a user chooses for one run. An empty name takes the server's default.
 *
 * @param model the tissue model, by a name that {@link ServerInfo} lists
 * @param tumorModel the tumor model's name, such as "colorectal"; if empty, tumor is not scored
 * @param device "auto", or one that {@link ServerInfo} lists
 * @param keepPen whether tissue under pen stays in its section's outline
 * @param minSectionMm2 smaller sections are dropped, and counted
 * @param tta whether the tumor network averages over the eight flips and quarter turns
 * @param sections what a section is, one of {@link #SECTION_MODES}
 * @param blur whether to mark what is out of focus; tumor scoring always does
 */
public record Options(String model, String tumorModel, String device, boolean keepPen, double minSectionMm2,
        boolean tta, String sections, boolean blur) {

    /** What the model tells apart, each connected piece, or all the tissue. */
    public static final List<String> SECTION_MODES = List.of("auto", "pieces", "one");

    /** The same defaults as the command line's. */
    public static final Options DEFAULTS = new Options("tissue", "", "auto", false, 0.05, false, "auto", false);

    /** Takes null for an empty name, and refuses a smallest section that is negative or not finite. */
    public Options {
        model = Objects.requireNonNullElse(model, "").strip();
        tumorModel = Objects.requireNonNullElse(tumorModel, "").strip();
        device = Objects.requireNonNullElse(device, "").strip();
        sections = Objects.requireNonNullElse(sections, "auto").strip().toLowerCase(Locale.ROOT);
        if (!SECTION_MODES.contains(sections)) {
            throw new SectioException(
                    "Sections cannot be '" + sections + "'. Choose from: " + String.join(", ", SECTION_MODES) + ".");
        }
        if (!Double.isFinite(minSectionMm2) || minSectionMm2 < 0) {
            throw new SectioException("The smallest section must be 0 mm² or more, not " + minSectionMm2 + ".");
        }
    }

    public boolean scoresTumor() {
        return !tumorModel.isEmpty();
    }
}
