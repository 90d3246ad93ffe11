package qupath.ext.sectio.objects;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import qupath.ext.sectio.client.sections.ReadingOrder;
import qupath.ext.sectio.client.sections.Table.Level;
import qupath.lib.images.ImageData;
import qupath.lib.objects.PathObject;
import qupath.lib.roi.GeometryTools;

/** Keeps the numbers and names of sections and foci in step. Names that the user gave stay. */
public final class Numbering {
    private Numbering() {
    }

    /** Numbers the sections from 1 in reading order. */
    public static void renumberSections(ImageData<?> imageData) {
        int number = 0;
        List<PathObject> sections = Inventory.of(imageData.getHierarchy()).sections();
        for (PathObject section : ReadingOrder.sort(sections, each -> GeometryTools.roiToEnvelope(each.getROI()))) {
            give(section, Tags.SECTION_NUMBER, "Section ", ++number);
        }
    }

    /** Numbers Sectio's foci from the most suspicious down, then the user's own. No verdict changes a number. */
    static void renumberFoci(Inventory inventory) {
        int number = 0;
        for (Focus focus : Focus.all(inventory).stream().sorted(Comparator.comparingDouble(
                each -> Tags.wasMadeAs(each.object(), Tags.FOCUS) ? -each.score() : 1)).toList()) {
            give(focus.object(), Tags.FOCUS_NUMBER, "Focus ", ++number);
        }
    }

    /** Gives sections that were drawn or copied the next free numbers, and takes those of former sections away. */
    static void fillInSections(Inventory inventory) {
        fillIn(inventory.sections(), inventory, Tags.SECTION_NUMBER, "Section ");
        for (PathObject object : inventory.all()) {
            boolean wasSection = Tags.has(object, Tags.MEASURED)
                    || Tags.wasMadeAs(object, Tags.SECTION) && Tags.number(object) != 0;
            if (wasSection && !inventory.sections().contains(object)) {
                Stored.clear(object, Level.SECTION);
                Tags.put(object, Tags.SECTION_NUMBER, null);
                object.setName(Tags.hasDefaultName(object) ? null : object.getName());
                object.getMetadata().keySet().removeAll(Set.of(Tags.CORE, Tags.CORRECTED));
                Cuts.forget(object);
            }
        }
        inventory.regions().stream().filter(Tags::isSectios).forEach(region -> Tags.put(region, Tags.SECTION_NUMBER,
                inventory.sectionOf(region).map(Tags::number).orElse(null)));
    }

    /** Does the same for foci. A rejected one of Sectio's keeps its number. */
    static void fillInFoci(Inventory inventory, List<Focus> foci) {
        List<PathObject> objects = foci.stream().map(Focus::object).toList();
        for (PathObject former : inventory.all()) {
            if (!Tags.wasMadeAs(former, Tags.FOCUS) && !objects.contains(former)
                    && former.getMetadata().remove(Tags.FOCUS_NUMBER) != null) {
                Stored.clear(former, Level.FOCUS);
                former.getMetadata().remove(Tags.VERDICT);
                former.setName(Tags.hasDefaultName(former) ? null : former.getName());
            }
        }
        fillIn(objects, inventory, Tags.FOCUS_NUMBER, "Focus ");
    }

    private static void fillIn(List<PathObject> objects, Inventory inventory, String key, String title) {
        int highest = inventory.all().stream().mapToInt(object -> Tags.number(object, key)).max().orElse(0);
        var taken = new HashSet<>(Set.of(0));
        for (PathObject object : objects) {
            if (!taken.add(Tags.number(object, key))) {
                give(object, key, title, ++highest);
            }
        }
    }

    private static void give(PathObject object, String key, String title, int number) {
        Tags.put(object, key, number);
        if (Tags.hasDefaultName(object)) {
            object.setName(object.getMetadata().getOrDefault(Tags.CORE, title + number));
        }
    }
}
