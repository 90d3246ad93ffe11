package qupath.ext.sectio.client.sections;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FolderNamesTest {
    @ParameterizedTest
    @CsvSource({"a.svs,a", "Präparat 1.OME.TIF,Präparat 1", "../../x.tif,_._.._x", "..,__", "nul.svs,_nul",
        "H20.1234,H20.1234", "a:b?.ndpi,a_b_", "slides.csv.tif,slides.csv-2"})
    void namesAreSafeEverywhere(String slide, String folder) {
        assertThat(new FolderNames().next(slide)).isEqualTo(folder);
    }

    @Test
    void noTwoSlidesShareAFolder() {
        var names = new FolderNames();
        assertThat(Stream.of("a.svs", "A.tif", "a.svs").map(names::next)).containsExactly("a", "A-2", "a-3");
    }
}
