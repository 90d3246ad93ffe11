package qupath.ext.sectio.objects;

import java.util.HashSet;
import java.util.Set;
import java.util.stream.Stream;
import qupath.ext.sectio.client.sections.ReadingOrder;
import qupath.ext.sectio.client.sections.Vocabulary;
import qupath.lib.objects.PathObject;
import qupath.lib.objects.PathObjectTools;
import qupath.lib.objects.hierarchy.PathObjectHierarchy;
import qupath.lib.roi.GeometryTools;

/** Keeps the numbers of sections, their names, and the numbers of their class regions in step. */
final class Numbering {
    private Numbering() {
    }

    /** Numbers the sections from 1 in reading order, and nests each one's class regions under it. */
    static void renumber(PathObjectHierarchy hierarchy) {
        Inventory inventory = Inventory.of(hierarchy);
        for (PathObject section : inventory.sections()) {
            inventory.regionsOf(section).stream()
                    .filter(region -> !PathObjectTools.isAncestor(section, region))
                    .forEach(section::addChildObject);
        }
        inventory.regions().forEach(region -> region.getMetadata().remove(Vocabulary.SECTION_KEY));
        int number = 0;
        for (PathObject section : ReadingOrder.sort(
                inventory.sections(), each -> GeometryTools.roiToEnvelope(each.getROI()))) {
            give(section, ++number, inventory);
        }
    }

    /** Gives sections that were drawn or copied the next free numbers, and takes those of former sections away. */
    static void fillIn(Inventory inventory) {
        int highest = inventory.all().mapToInt(Tags::number).max().orElse(0);
        var taken = new HashSet<>(Set.of(0));
        for (PathObject section : inventory.sections()) {
            if (!taken.add(Tags.number(section))) {
                give(section, ++highest, inventory);
            }
        }
        Stream.concat(inventory.setAside().stream(), inventory.pen().stream())
                .filter(former -> Tags.number(former) != 0).forEach(former -> {
                    former.getMetadata().remove(Vocabulary.SECTION_KEY);
                    if (Tags.hasDefaultName(former)) {
                        former.setName(null);
                    }
                });
    }

    private static void give(PathObject section, int number, Inventory inventory) {
        Stream.concat(Stream.of(section), inventory.regions().stream().filter(each -> each.getParent() == section))
                .forEach(object -> Tags.put(object, Vocabulary.SECTION_KEY, Integer.toString(number)));
        if (Tags.hasDefaultName(section)) {
            section.setName("Section " + number);
        }
    }
}
