package flinkcdc.engines.mysql;

/** MariaDB's GTID event, which also stands for a BEGIN or an XA START. */
final class MariaDbStart {
    private static final int STANDS_ALONE = 1;
    private static final int HAS_COMMIT_ID = 2;
    private static final int PREPARES_XA = 64;

    final boolean isTransaction;

    /** As its XA COMMIT will spell it. Null for any other transaction. */
    final String xid;

    MariaDbStart(Event event) {
        // Its number and its domain.
        event.skip(12);
        int flags = event.next();
        isTransaction = (flags & STANDS_ALONE) == 0;
        event.skip((flags & HAS_COMMIT_ID) == 0 ? 0 : 8);
        xid = (flags & PREPARES_XA) == 0 ? null : xid(event);
    }

    private static String xid(Event event) {
        int format = (int) event.number(4);
        int global = event.next();
        int branch = event.next();
        return MySqlSql.bytes(event.take(global))
                + ","
                + MySqlSql.bytes(event.take(branch))
                + ","
                + format;
    }
}
