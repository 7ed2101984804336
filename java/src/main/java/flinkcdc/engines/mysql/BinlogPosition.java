package flinkcdc.engines.mysql;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A place in the binary log, spelled `binlog.000012:345`. With GTIDs it is followed by `@`, the
 * server's UUID, `=` and the transactions before it, by which another server's log can be entered.
 */
final class BinlogPosition {
    private static final Pattern SPELLING =
            Pattern.compile("([^:]*):(\\d+)(?:@([\\w-]{36})(?:=([\\w:,-]*))?)?");

    final String file;
    final long offset;

    /** Null for the one on which the mirror was deployed. */
    final String server;

    /** Null if they are not known. */
    final String gtids;

    BinlogPosition(String file, long offset) {
        this(file, offset, null, null);
    }

    BinlogPosition(String file, long offset, String server, String gtids) {
        this.file = file;
        this.offset = offset;
        this.server = server;
        this.gtids = gtids;
    }

    static BinlogPosition parse(String text) {
        Matcher parts = SPELLING.matcher(text);
        if (!parts.matches()) {
            throw new IllegalArgumentException(text + " is no position in MySQL's log.");
        }
        return new BinlogPosition(
                parts.group(1), Long.parseLong(parts.group(2)), parts.group(3), parts.group(4));
    }

    int compareWith(BinlogPosition other) {
        if (server != null && other.server != null && !server.equals(other.server)) {
            return Long.compare(transactions(), other.transactions());
        }
        int files = Long.compare(fileNumber(), other.fileNumber());
        return files != 0 ? files : Long.compare(offset, other.offset);
    }

    /** Of a reader's position. One on another server has come after all that it cannot compare. */
    boolean isPast(BinlogPosition other, boolean orAt) {
        boolean hasMoved = server != null && other.server != null && !server.equals(other.server);
        return (hasMoved && (gtids == null || other.gtids == null))
                || compareWith(other) >= (orAt ? 0 : 1);
    }

    private long fileNumber() {
        return Long.parseLong(file.substring(file.lastIndexOf('.') + 1));
    }

    private long transactions() {
        return gtids == null ? 0 : Gtids.parse(gtids).count();
    }

    @Override
    public String toString() {
        return file
                + ":"
                + offset
                + (server == null ? "" : "@" + server + (gtids == null ? "" : "=" + gtids));
    }
}
