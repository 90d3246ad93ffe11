// Scores tumor on the open slide, which must be colon or rectum in H&E. For research, not for diagnosis.
import qupath.ext.sectio.Sectio

def result = Sectio.builder()
    .tumor('colorectal')
    .build()
    .segment()

println result
for (section in result.sections()) {
    def notScored = section.metadata['sectio.not_scored']
    println "${section.name}: ${notScored ?: section.measurements['Tumor score'].round(3)}"
}
for (focus in result.foci()) {
    println "${focus.name}: ${focus.measurements['Tumor score'].round(3)}, ${focus.measurements['Area mm^2'].round(3)} mm^2"
}
