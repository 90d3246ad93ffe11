// Times each job on the slides in SECTIO_SLIDES, with an empty tile cache. The first slide only warms Java up.
import java.awt.image.BufferedImage
import java.util.concurrent.Callable
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.Executors
import qupath.ext.sectio.Sectio
import qupath.ext.sectio.client.Monitor
import qupath.ext.sectio.images.ServerPixels
import qupath.lib.images.ImageData
import qupath.lib.images.servers.ImageServerProvider
import qupath.lib.images.servers.ImageServers
import qupath.lib.regions.ImagePlane

class TileRecorder extends ConcurrentHashMap {
    final Set requests = ConcurrentHashMap.newKeySet()

    @Override
    Object put(Object request, Object tile) {
        requests.add(request)
        return null
    }

    /** Or QuPath would warn of each tile that it could not cache. */
    @Override
    boolean containsKey(Object request) {
        return requests.contains(request)
    }
}

def withImage(String path, Closure work) {
    ImageServers.buildServer(new File(path).toURI()).withCloseable { server ->
        work(new ImageData(server, ImageData.ImageType.BRIGHTFIELD_H_E))
    }
}

def eachJob(Closure work) {
    System.getenv('SECTIO_SLIDES').readLines().eachWithIndex { path, position ->
        [tissue: '', tumor: 'colorectal'].each { job, tumorModel ->
            def builder = Sectio.builder().server(System.getenv('SECTIO_SERVER')).device('cpu').tumor(tumorModel)
            work(path, builder).each { name, nanoseconds ->
                if (position > 0) {
                    println "FIGURE\t${position - 1} $job $name\t${nanoseconds / 1e9}"
                }
            }
        }
    }
}

eachJob { path, builder ->
    long lastProgress = 0
    def sectio = builder.monitor({ lastProgress = System.nanoTime() } as Monitor).build()
    withImage(path) { imageData ->
        ImageServerProvider.getCache(BufferedImage).clear()
        long start = System.nanoTime()
        sectio.segment(imageData)
        long end = System.nanoTime()
        [qupath: end - start, objects: end - lastProgress]
    }
}

// The floor: the tiles that a run decodes, each once, on as many threads and with nothing else.
eachJob { path, builder ->
    def recorder = new TileRecorder()
    ImageServerProvider.setCache(recorder, BufferedImage)
    withImage(path) { builder.monitor(Monitor.SILENT).build().segment(it) }
    ImageServerProvider.setCache(new TileRecorder(), BufferedImage)
    withImage(path) { imageData ->
        int threads = new ServerPixels(imageData, ImagePlane.defaultPlane).parallelism()
        def reads = recorder.@requests.collect { request -> { -> imageData.server.readRegion(request).width } as Callable }
        Executors.newFixedThreadPool(threads).withCloseable { pool ->
            long start = System.nanoTime()
            pool.invokeAll(reads)*.get()
            ['qupath floor': System.nanoTime() - start]
        }
    }
}
