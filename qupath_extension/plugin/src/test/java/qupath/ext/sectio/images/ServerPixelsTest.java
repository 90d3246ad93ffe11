package qupath.ext.sectio.images;

import static org.assertj.core.api.Assertions.assertThat;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;
import qupath.ext.sectio.Slides;
import qupath.lib.images.servers.ImageServerProvider;
import qupath.lib.regions.RegionRequest;

class ServerPixelsTest {
    @Test
    void aRunLeavesTheViewersTilesInTheCacheAndOfItsOwnOnlyRaggedEdges() throws IOException {
        Map<RegionRequest, BufferedImage> usual = ImageServerProvider.getCache(BufferedImage.class);
        var cache = new ConcurrentHashMap<RegionRequest, BufferedImage>();
        ImageServerProvider.setCache(cache, BufferedImage.class);
        try {
            var imageData = Slides.demo();
            var server = imageData.getServer();
            server.readRegion(1, 0, 0, 600, 600);
            server.readRegion(2, 0, 0, 600, 600);
            Set<RegionRequest> viewed = Set.copyOf(cache.keySet());

            assertThat(Slides.sectio().build().segment(imageData).sections()).hasSize(3);

            assertThat(viewed).isNotEmpty();
            assertThat(cache.keySet()).containsAll(viewed).allMatch(tile -> viewed.contains(tile)
                    || tile.getMaxX() >= server.getWidth() || tile.getMaxY() >= server.getHeight());
        } finally {
            ImageServerProvider.setCache(usual, BufferedImage.class);
        }
    }
}
