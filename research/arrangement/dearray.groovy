// Runs QuPath's TMA dearrayer. Each line of input is an image, its µm/px, the core diameter in mm, rows and columns.
import javax.imageio.ImageIO
import qupath.imagej.detect.dearray.TMADearrayerPluginIJ
import qupath.lib.images.ImageData
import qupath.lib.images.servers.ImageServerMetadata
import qupath.lib.images.servers.WrappedBufferedImageServer
import qupath.lib.plugins.TaskRunnerUtils

System.in.eachLine { line, number ->
    def (path, umPerPx, diameter, rows, columns) = line.split('\t')
    def server = new WrappedBufferedImageServer(path, ImageIO.read(new File(path)))
    server.metadata = new ImageServerMetadata.Builder(server.metadata)
            .pixelSizeMicrons(umPerPx as double, umPerPx as double).build()
    def image = new ImageData(server, ImageData.ImageType.BRIGHTFIELD_H_DAB)
    new TMADearrayerPluginIJ().runPlugin(TaskRunnerUtils.defaultInstance.createHeadlessTaskRunner(1), image,
            """{"coreDiameterMM": $diameter, "labelsHorizontal": "1-$columns", "labelsVertical": "1-$rows"}""")
    def grid = image.hierarchy.TMAGrid
    grid?.TMACoreList?.each { core ->
        println "core ${number - 1} $core.ROI.centroidX $core.ROI.centroidY $grid.gridWidth"
    }
}
System.exit(0)
