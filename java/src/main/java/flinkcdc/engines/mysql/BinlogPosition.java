package flinkcdc.engines.mysql;

import java.util.Comparator;

/** A place in the binary log, spelled `binlog.000012:345`. */
final class BinlogPosition {
    static final Comparator<BinlogPosition> ORDER =
            Comparator.<BinlogPosition>comparingLong(
                            position ->
                                    Long.parseLong(
                                            position.file.substring(
                                                    position.file.lastIndexOf('.') + 1)))
                    .thenComparingLong(position -> position.offset);

    final String file;
    final long offset;

    BinlogPosition(String file, long offset) {
        this.file = file;
        this.offset = offset;
    }

    static BinlogPosition parse(String text) {
        int colon = text.lastIndexOf(':');
        return new BinlogPosition(
                text.substring(0, colon), Long.parseLong(text.substring(colon + 1)));
    }

    @Override
    public String toString() {
        return file + ":" + offset;
    }
}
