// Segments the open slide and lists its sections. It also works with "Run for project".
import qupath.ext.sectio.Sectio

def result = Sectio.builder()
    .keepPen(false)
    .minSectionMm2(0.05)
    .build()
    .segment()

println result
for (section in result.sections()) {
    println "${section.name}: ${section.measurements['Area mm^2'].round(2)} mm^2"
}
