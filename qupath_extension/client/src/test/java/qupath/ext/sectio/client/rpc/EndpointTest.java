package qupath.ext.sectio.client.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static qupath.ext.sectio.client.support.Failures.assertFails;

import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import qupath.ext.sectio.client.support.Requests;

/** Addresses as users type them. Nothing here connects. */
class EndpointTest {

    @ParameterizedTest
    @CsvSource({
        "localhost, localhost:50551, false",
        "127.0.0.2:9, 127.0.0.2:9, false",
        "[::1]:9, [::1]:9, false",
        "::1, [::1]:50551, false",
        "lab.example:9, lab.example:9, true",
        "' HTTP://lab.example:9/ ', lab.example:9, true",
        "192.0.2.7, 192.0.2.7:50551, true",
        "localhost.example:9, localhost.example:9, true",
        "127.0.0.1.example:9, 127.0.0.1.example:9, true"})
    void onlyLoopbackGoesUnencrypted(String typed, String understood, boolean encrypted) {
        Endpoint endpoint = Endpoint.parse(typed, Optional.empty());

        assertThat(endpoint).hasToString(understood);
        assertThat(endpoint.encrypted()).isEqualTo(encrypted);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", ":9", "lab:port", "lab:70000", "lab 9", "lab:9/path", "me@lab:9", "unix:///sectio"})
    void anythingElseIsRefused(String typed) {
        assertFails(":50551", () -> Endpoint.parse(typed, Optional.empty()));
    }

    @ParameterizedTest
    @ValueSource(strings = {" ", "clé", "two words", "two\nlines"})
    void anImpossibleTokenIsRefused(String token) {
        assertFails("token", () -> Requests.onLoopback(9, token));
    }
}
