// Fine-tunes the tissue model on the slides whose outlines are marked as reviewed. Run it once.
import qupath.ext.sectio.Sectio

def minutes = 10
def trained = Sectio.builder().local().build().trainTissue(getProject(), 'Our slides', minutes)
println trained.report()

if (trained.improved()) {
    println "To use it: Sectio.builder().model('${trained.model().name()}')"
}
