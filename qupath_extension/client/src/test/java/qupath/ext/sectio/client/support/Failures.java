package qupath.ext.sectio.client.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.assertj.core.api.AbstractThrowableAssert;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import qupath.ext.sectio.client.SectioException;
import qupath.ext.sectio.client.SectioException.Kind;

/** Assertions on a {@link SectioException}. */
public final class Failures {

    private Failures() {
    }

    public static AbstractThrowableAssert<?, ?> assertFails(Kind kind, ThrowingCallable action) {
        return assertThatThrownBy(action).isInstanceOfSatisfying(
                SectioException.class, failure -> assertThat(failure.kind()).as(failure.getMessage()).isEqualTo(kind));
    }
}
