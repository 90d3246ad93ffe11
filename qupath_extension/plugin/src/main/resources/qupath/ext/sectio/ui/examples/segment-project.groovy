// Segments and saves every image of the project, and exports them. Run it once, not with "Run for project".
import qupath.ext.sectio.Export
import qupath.ext.sectio.Sectio

def project = getProject()
println Sectio.builder().build().segmentProject(project)

// An export never overwrites, so each gets a folder of its own.
def time = java.time.LocalDateTime.now().withNano(0).toString().replace(':', '-')
println Export.project(project, buildPathInProject("sectio-export-$time"))
