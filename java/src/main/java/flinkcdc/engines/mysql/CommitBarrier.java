package flinkcdc.engines.mysql;

import flinkcdc.log.Reader;
import flinkcdc.sql.Connections;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.util.List;

/**
 * Passes once every transaction that was logged when it was first asked can be seen by a query.
 *
 * <p>MySQL logs a transaction, may wait for a replica, and only then commits it, in the log's
 * order. It counts those that are on the way, and they are the log's last. So it is enough that the
 * count is no more than the transactions logged since. A new file is begun only when none is on the
 * way.
 */
final class CommitBarrier implements Reader.Barrier {
    private static final int EVENTS_A_LOOK = 500;

    private final Connection connection;
    private BinlogPosition countedTo;
    private long loggedSince;

    CommitBarrier(Connection connection) {
        this.connection = connection;
    }

    @Override
    public boolean hasPassed() throws SQLException {
        if (MySqlSql.isMariaDb(connection)) {
            return isShownByMariaDb();
        }
        if (countedTo != null) {
            String query =
                    "SHOW BINLOG EVENTS IN "
                            + MySqlSql.literal(countedTo.file)
                            + " FROM "
                            + countedTo.offset
                            + " LIMIT "
                            + EVENTS_A_LOOK;
            for (List<String> event : Connections.rows(connection, query)) {
                if (event.get(2).equals("Rotate")) {
                    return true;
                }
                loggedSince += event.get(2).contains("Gtid") ? 1 : 0;
                countedTo = new BinlogPosition(countedTo.file, Long.parseLong(event.get(4)));
            }
        }
        if (onTheWay() <= loggedSince) {
            return true;
        }
        if (countedTo == null) {
            countedTo = endOfLog(connection);
        }
        return false;
    }

    /** It tells up to where its log is committed. */
    private boolean isShownByMariaDb() throws SQLException {
        countedTo = countedTo == null ? endOfLog(connection) : countedTo;
        List<List<String>> shown =
                Connections.rows(connection, "SHOW STATUS LIKE 'Binlog_snapshot%'");
        return new BinlogPosition(shown.get(0).get(1), Long.parseLong(shown.get(1).get(1)))
                .isPast(countedTo, true);
    }

    static BinlogPosition endOfLog(Connection connection) throws SQLException {
        DatabaseMetaData server = connection.getMetaData();
        boolean isMariaDb = MySqlSql.isMariaDb(connection);
        boolean isNew =
                !isMariaDb
                        && 10 * server.getDatabaseMajorVersion() + server.getDatabaseMinorVersion()
                                >= 82;
        List<String> end =
                Connections.rows(
                                connection, isNew ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS")
                        .get(0);
        String uuid = Connections.rows(connection, "SELECT " + MySqlSql.SERVER).get(0).get(0);
        String gtids = isMariaDb ? null : end.get(4).replace("\n", "");
        return new BinlogPosition(
                end.get(0),
                Long.parseLong(end.get(1)),
                uuid,
                gtids == null || gtids.matches("(?s).*:[^\\d].*") ? null : gtids);
    }

    private long onTheWay() throws SQLException {
        List<String> gtids =
                Connections.rows(connection, "SELECT @@global.gtid_mode, @@global.gtid_owned")
                        .get(0);
        // Each is followed by the thread that owns it.
        long count = gtids.get(1).chars().filter(each -> each == '#').count();
        if (!gtids.get(0).equals("ON")) {
            String query = "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'";
            count += Long.parseLong(Connections.rows(connection, query).get(0).get(1));
        }
        return count;
    }
}
