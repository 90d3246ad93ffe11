package qupath.ext.sectio.client.support;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.assertj.core.api.AbstractThrowableAssert;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import qupath.ext.sectio.client.SectioException;

/** Assertions on a {@link SectioException}. */
public final class Failures {
    private Failures() {
    }

    public static AbstractThrowableAssert<?, ?> assertFails(String words, ThrowingCallable action) {
        return assertThatThrownBy(action).isExactlyInstanceOf(SectioException.class).hasMessageContaining(words);
    }

    public static void assertCancelled(ThrowingCallable action) {
        assertThatThrownBy(action).isInstanceOf(SectioException.Cancelled.class);
    }
}
