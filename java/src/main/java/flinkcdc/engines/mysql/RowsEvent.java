package flinkcdc.engines.mysql;

import java.sql.SQLException;
import java.util.BitSet;

/** What an event with rows says before the first of them. */
final class RowsEvent {
    static final int OLD_WRITE = 23;
    static final int OLD_UPDATE = 24;
    static final int OLD_DELETE = 25;
    static final int WRITE = 30;
    static final int UPDATE = 31;
    static final int DELETE = 32;
    static final int PARTIAL_UPDATE = 39;
    private static final int NO_FOREIGN_KEY_CHECKS = 2;

    final long table;
    final boolean checksForeignKeys;
    final boolean isPartial;

    /**
     * The columns of each old row, or null for an insert; and of each new one, or null for a
     * delete.
     */
    final BitSet before;

    final BitSet after;

    private final Event rows;

    /** Takes a row. Either side may be null. */
    interface Images {
        void accept(byte[][] before, byte[][] after) throws SQLException;
    }

    RowsEvent(int type, Event event, boolean isCompressed) {
        table = event.number(6);
        checksForeignKeys = (event.number(2) & NO_FOREIGN_KEY_CHECKS) == 0;
        isPartial = type == PARTIAL_UPDATE;
        if (type >= WRITE) {
            event.skip((int) event.number(2) - 2);
        }
        int width = event.packed();
        before = type == WRITE || type == OLD_WRITE ? null : event.bits(width);
        after = type == DELETE || type == OLD_DELETE ? null : event.bits(width);
        rows = isCompressed ? Compressed.inflated(event) : event;
    }

    /** Of an old row, only what identifies it is decoded. */
    void forEach(RowDecoder decoder, boolean keyOnly, Images images) throws SQLException {
        for (Event event = rows.fork(); event.left() > 0; ) {
            byte[][] old = before == null ? null : decoder.row(event, before, true);
            if (isPartial) {
                decoder.skipOptions(event);
            }
            images.accept(old, after == null ? null : decoder.row(event, after, keyOnly));
        }
    }
}
