package qupath.ext.sectio.client.support;

import java.util.List;
import java.util.Map;
import org.locationtech.jts.geom.Geometry;
import qupath.ext.sectio.client.Options;
import qupath.ext.sectio.client.Scope;
import qupath.ext.sectio.client.rpc.Server;

/** Short ways to say what tests ask of a server. */
public final class Requests {
    public static final Scope WHOLE_SLIDE = scope(List.of(), List.of());
    public static final Options SCORING =
            new Options("tissue", "colorectal", "auto", false, 0.05, false, "auto", false);

    private Requests() {
    }

    public static Scope scope(List<Geometry> within, List<Scope.FixedSection> fixed) {
        return new Scope(within, fixed, List.of(), Map.of(), Map.of());
    }

    public static Options withModel(String name) {
        return new Options(name, "", "auto", false, 0.05, false, "auto", false);
    }

    public static Server onLoopback(int port, String token) {
        return Server.onLoopback(port, token, failure -> failure);
    }
}
