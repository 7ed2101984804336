package flinkcdc.engines.mysql;

import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.zip.InflaterInputStream;
import org.apache.flink.shaded.io.airlift.compress.zstd.ZstdInputStream;

/**
 * What the log has compressed: a whole transaction of MySQL's, or the end of an event of MariaDB's.
 */
final class Compressed {
    private static final int END_OF_FIELDS = 0;
    private static final int ALGORITHM = 2;
    private static final int ZSTD = 0;

    private Compressed() {}

    /** The rest of MariaDB's event. */
    static Event inflated(Event event) {
        byte[] plain = new byte[(int) event.bigEndian(event.next() & 7)];
        try (DataInputStream in =
                new DataInputStream(
                        new InflaterInputStream(
                                new ByteArrayInputStream(event.take(event.left()))))) {
            in.readFully(plain);
        } catch (IOException damaged) {
            throw new UncheckedIOException(damaged);
        }
        return new Event(plain, 0, plain.length);
    }

    /** Passes on its events one at a time, as it may be far larger than the heap. */
    static void unpack(Event event, BinlogConnection.Listener listener) throws Exception {
        boolean isZstd = false;
        for (int field = event.packed(); field != END_OF_FIELDS; field = event.packed()) {
            Event value = event.part(event.packed());
            isZstd |= field == ALGORITHM && value.packed() == ZSTD;
        }
        InputStream payload = new ByteArrayInputStream(event.take(event.left()));
        try (DataInputStream in =
                new DataInputStream(
                        new BufferedInputStream(isZstd ? new ZstdInputStream(payload) : payload))) {
            byte[] head = new byte[BinlogConnection.HEADER];
            for (int first = in.read(); first >= 0; first = in.read()) {
                in.readFully(head, 1, head.length - 1);
                // Past the time, which is not needed.
                Event header = new Event(head, 4, head.length);
                int type = header.next();
                header.skip(4);
                byte[] body = new byte[(int) header.number(4) - head.length];
                in.readFully(body);
                listener.accept(type, 0, 0, new Event(body, 0, body.length));
            }
        }
    }
}
