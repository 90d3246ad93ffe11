// Times each job on the slides in SECTIO_SLIDES, with an empty tile cache. The first slide only warms Java up.
import java.awt.image.BufferedImage
import qupath.ext.sectio.Sectio
import qupath.ext.sectio.client.Monitor
import qupath.lib.images.ImageData
import qupath.lib.images.servers.ImageServerProvider
import qupath.lib.images.servers.ImageServers

System.getenv('SECTIO_SLIDES').readLines().eachWithIndex { path, position ->
    [tissue: '', tumor: 'colorectal'].each { job, tumorModel ->
        long lastProgress = 0
        def sectio = Sectio.builder().server(System.getenv('SECTIO_SERVER')).device('cpu').tumor(tumorModel)
                .monitor({ lastProgress = System.nanoTime() } as Monitor).build()
        ImageServers.buildServer(new File(path).toURI()).withCloseable { server ->
            def imageData = new ImageData(server, ImageData.ImageType.BRIGHTFIELD_H_E)
            ImageServerProvider.getCache(BufferedImage)?.clear()
            long start = System.nanoTime()
            sectio.segment(imageData)
            long end = System.nanoTime()
            if (position > 0) {
                println "FIGURE\t${position - 1} $job qupath\t${(end - start) / 1e9}"
                println "FIGURE\t${position - 1} $job objects\t${(end - lastProgress) / 1e9}"
            }
        }
    }
}
