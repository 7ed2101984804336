package flinkcdc.engines.mysql;

import java.sql.SQLException;
import java.util.Collections;
import java.util.List;

/** Finds the stream's place in the log of a replica that has been promoted. */
final class Failover {
    private static final long FIRST_EVENT = 4;

    private Failover() {}

    /** The start of the newest file before which the stream has missed nothing. */
    static BinlogPosition place(
            BinlogPosition from, Catalog catalog, String server, boolean hasGtids)
            throws SQLException {
        if (from.gtids == null || !hasGtids) {
            throw new SQLException(
                    "The source's address leads to another server than the one whose log the stream was reading, and without GTIDs the stream cannot go on there. Point it back, or run `flinkcdc resync`.");
        }
        String passed = MySqlSql.literal(from.gtids);
        String lacking =
                catalog.rows("SELECT GTID_SUBTRACT(" + passed + ", @@global.gtid_executed)")
                        .get(0)
                        .get(0);
        if (!lacking.isEmpty()) {
            throw new SQLException(
                    "The source's address leads to a server that lacks transactions which the stream has applied ("
                            + lacking.replace("\n", "")
                            + "). The stream goes on once it has them. If they are lost, run `flinkcdc resync`.");
        }
        List<List<String>> files = catalog.rows("SHOW BINARY LOGS");
        Collections.reverse(files);
        for (List<String> file : files) {
            String earlier =
                    catalog.rows(
                                    "SHOW BINLOG EVENTS IN "
                                            + MySqlSql.literal(file.get(0))
                                            + " LIMIT 2")
                            .get(1)
                            .get(5);
            if (isPassed(catalog, MySqlSql.literal(earlier), passed)
                    && isPassed(catalog, "@@global.gtid_purged", passed)) {
                return new BinlogPosition(file.get(0), FIRST_EVENT, server, from.gtids);
            }
        }
        throw new SQLException(
                "The server that the source's address now leads to has purged required binary logs.");
    }

    private static boolean isPassed(Catalog catalog, String gtids, String passed)
            throws SQLException {
        return catalog.rows("SELECT GTID_SUBSET(" + gtids + ", " + passed + ")")
                .get(0)
                .get(0)
                .equals("1");
    }
}
