package qupath.ext.sectio.client.rpc;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.locationtech.jts.geom.Geometry;
import org.locationtech.jts.geom.util.GeometryFixer;
import org.locationtech.jts.io.ParseException;
import org.locationtech.jts.io.WKBReader;
import org.locationtech.jts.io.WKBWriter;
import qupath.ext.sectio.client.wire.WkbChunk;

/** Geometry on the wire: WKB, cut into pieces so that no message grows with the slide. */
final class WkbChunks {

    private static final int CHUNK_BYTES = 1 << 20;

    private ByteString pending = ByteString.EMPTY;

    /** Cuts up a polygon, first repairing it if a hand-drawn outline crosses itself. */
    static List<WkbChunk> split(Geometry geometry) {
        byte[] wkb = new WKBWriter().write(geometry.isValid() ? geometry : GeometryFixer.fix(geometry));
        var chunks = new ArrayList<WkbChunk>();
        for (int start = 0; start < wkb.length; start += CHUNK_BYTES) {
            int length = Math.min(CHUNK_BYTES, wkb.length - start);
            chunks.add(WkbChunk.newBuilder()
                    .setWkb(ByteString.copyFrom(wkb, start, length)).setMore(start + length < wkb.length).build());
        }
        return chunks;
    }

    /** Takes the next chunk, and returns the geometry if that was its last. */
    Optional<Geometry> join(WkbChunk chunk) {
        pending = pending.concat(chunk.getWkb());
        if (chunk.getMore()) {
            return Optional.empty();
        }
        byte[] wkb = pending.toByteArray();
        pending = ByteString.EMPTY;
        try {
            return Optional.of(new WKBReader().read(wkb));
        } catch (ParseException e) {
            throw Statuses.malformed("an outline is damaged");
        }
    }
}
