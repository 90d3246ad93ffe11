package qupath.ext.sectio.images;

import java.awt.image.BufferedImage;
import java.awt.image.Raster;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import qupath.ext.sectio.client.PixelSource;
import qupath.ext.sectio.client.PixelSource.ImageInfo;
import qupath.ext.sectio.client.PixelSource.Region;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.sections.PixelSize;
import qupath.ext.sectio.objects.Measuring;
import qupath.lib.common.ThreadTools;
import qupath.lib.images.ImageData;
import qupath.lib.images.servers.ImageServer;
import qupath.lib.images.servers.ImageServerProvider;
import qupath.lib.images.servers.PixelType;
import qupath.lib.images.servers.TileRequest;
import qupath.lib.regions.ImagePlane;
import qupath.lib.regions.RegionRequest;

/** One plane of a QuPath image, as the RGB regions that Sectio's server asks for. */
public final class ServerPixels implements PixelSource {
    private final ImageServer<BufferedImage> server;
    private final ImagePlane plane;
    private final PixelSize pixel;
    private volatile boolean sawVisible;

    /** Opens the image, and refuses one that is not brightfield colour or has no pixel size. */
    public ServerPixels(ImageData<BufferedImage> imageData, ImagePlane plane) {
        try {
            server = imageData.getServer();
        } catch (RuntimeException e) {
            throw new SectioException("QuPath cannot open the image's file. Check that it is there, and whole.", e);
        }
        if (imageData.isFluorescence()) {
            throw new SectioException("This image's type is Fluorescence, and Sectio works on "
                    + "brightfield slides. If it is brightfield, change 'Image type' in the Image tab.");
        }
        boolean isColour = server.nChannels() == 3 && imageData.isBrightfield()
                && Set.of(PixelType.UINT8, PixelType.UINT16).contains(server.getPixelType());
        if (!server.isRGB() && !isColour) {
            throw new SectioException("Sectio works on brightfield slides in colour, not on "
                    + "fluorescence or grey images. If this image's three channels are red, green and blue, "
                    + "set 'Image type' in the Image tab to a brightfield type.");
        }
        pixel = Measuring.pixelSize(imageData);
        this.plane = plane;
    }

    @Override
    public ImageInfo info() {
        return new ImageInfo(server.getWidth(), server.getHeight(), pixel.umX(), pixel.umY(),
                Arrays.stream(server.getPreferredDownsamples()).boxed().toList(),
                server.getMetadata().getPreferredTileWidth(), server.getMetadata().getPreferredTileHeight(),
                isSixteenBit());
    }

    @Override
    public BufferedImage read(Region region) throws IOException {
        RegionRequest request = RegionRequest.createInstance(server.getPath(), region.downsample(),
                region.x(), region.y(), region.width(), region.height(), plane);
        List<RegionRequest> usedOnce = uncachedTilesInside(request);
        BufferedImage image = server.readRegion(request);
        // Left in QuPath's cache, a slide's tiles would push out the viewer's, and make the heap grow by gigabytes.
        Optional.ofNullable(ImageServerProvider.getCache(BufferedImage.class))
                .ifPresent(cache -> usedOnce.forEach(cache::remove));
        if (image != null && !sawVisible && (!server.isRGB() || showsSomething(image))) {
            sawVisible = true;
        }
        return image == null || server.isRGB() || isSixteenBit() ? image : fromChannels(image.getRaster());
    }

    /** Returns what the user should know of the pixels that were read. Some readers paint transparency pure white. */
    public List<String> notices() {
        var notices = new ArrayList<String>();
        if (server.nZSlices() * server.nTimepoints() > 1) {
            notices.add("Only one plane was segmented: z = " + plane.getZ() + ", t = " + plane.getT()
                    + ". To choose another, segment inside an annotation on it.");
        }
        if (!sawVisible) {
            notices.add("The image is wholly white or transparent. If it has an alpha channel, save it without.");
        }
        return notices;
    }

    /** QuPath's default spares one core, which on two would idle while the engine waits for the overview. */
    @Override
    public int parallelism() {
        return Math.max(2, ThreadTools.getParallelism());
    }

    /** A tile that reaches beyond the request will be needed for its neighbour too. */
    private List<RegionRequest> uncachedTilesInside(RegionRequest request) {
        return server.getTileRequestManager().getTileRequests(request).stream()
                .filter(tile -> server.getCachedTile(tile) == null).map(TileRequest::getRegionRequest)
                .filter(tile -> tile.getMinX() >= request.getMinX() && tile.getMaxX() <= request.getMaxX()
                        && tile.getMinY() >= request.getMinY() && tile.getMaxY() <= request.getMaxY())
                .toList();
    }

    private static boolean showsSomething(BufferedImage image) {
        return IntStream.of(image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth()))
                .anyMatch(argb -> argb >>> 24 > 1 && (argb & 0xFFFFFF) != 0xFFFFFF);
    }

    private boolean isSixteenBit() {
        return server.getPixelType() == PixelType.UINT16;
    }

    /** Such an image's own RGB values are display colours. */
    private static BufferedImage fromChannels(Raster raster) {
        int[] samples = raster.getPixels(0, 0, raster.getWidth(), raster.getHeight(), (int[]) null);
        var image = new BufferedImage(raster.getWidth(), raster.getHeight(), BufferedImage.TYPE_INT_RGB);
        image.getRaster().setPixels(0, 0, raster.getWidth(), raster.getHeight(), samples);
        return image;
    }
}
