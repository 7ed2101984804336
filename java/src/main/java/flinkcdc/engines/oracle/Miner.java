package flinkcdc.engines.oracle;

import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import io.debezium.connector.oracle.OraclePartition;
import io.debezium.connector.oracle.Scn;
import io.debezium.connector.oracle.logminer.events.EventType;
import io.debezium.connector.oracle.logminer.processor.LogMinerEventProcessor;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Reads one range of SCNs from LogMiner.
 *
 * <p>It stands in for the connector's processor, which cuts a statement off at 40 KB, passes over
 * what LogMiner cannot show, and drops all changes of a row when a savepoint undoes one of them.
 */
final class Miner implements LogMinerEventProcessor {
    private static final int LONGEST_LIST = 1000;
    private static final int NOT_RECONSTRUCTED = 2;

    private final Map<String, TablePlan> tables = new HashMap<>();
    private final String pluggable;
    private final String query;
    private final Connection connection;
    private final Transactions transactions;

    /** The log may have been written out only partway through this SCN, so it is mined again. */
    private long newest;

    /** The records of that SCN that have been taken. */
    private final Set<String> taken = new HashSet<>();

    /** The name of the pluggable database is null if it is none. */
    Miner(Plan plan, String pluggable, Connection connection, Transactions transactions) {
        plan.tables.forEach(table -> tables.put(table.name, table));
        this.pluggable = pluggable;
        this.connection = connection;
        this.transactions = transactions;
        query = query(plan, pluggable);
        newest = transactions.minedFrom() + 1;
    }

    @Override
    public Scn process(OraclePartition partition, Scn after, Scn through) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            statement.setFetchSize(2000);
            statement.setLong(1, after.longValue());
            statement.setLong(2, through.longValue());
            long asked = System.currentTimeMillis();
            Set<String> repeated = new HashSet<>(taken);
            try (ResultSet result = statement.executeQuery()) {
                while (result.next()) {
                    long scn = result.getLong("SCN");
                    String record = scn + result.getString("RS_ID") + result.getString("SSN");
                    String redo = wholeStatement(result);
                    if (repeated.contains(record)) {
                        continue;
                    }
                    if (scn > newest) {
                        newest = scn;
                        taken.clear();
                    }
                    taken.add(record);
                    take(result, scn, redo, asked);
                }
            }
        }
        transactions.minedBefore(newest);
        return Scn.valueOf(newest - 1);
    }

    private void take(ResultSet record, long scn, String redo, long asked) throws SQLException {
        EventType type = EventType.from(record.getInt("OPERATION_CODE"));
        if (type == EventType.MISSING_SCN) {
            throw new IllegalStateException(
                    "Oracle's log has a gap, and does not hold the changes since SCN " + scn + ".");
        }
        // Another database's commits only show how far the log has got. Its ids may equal ours.
        if (pluggable != null && !pluggable.equals(record.getString("SRC_CON_NAME"))) {
            return;
        }
        String id = record.getString("XID");
        if (type == EventType.COMMIT) {
            transactions.commit(id, scn, asked - 1000 * record.getLong("AGE"));
        } else if (type == EventType.ROLLBACK) {
            transactions.rollBack(id);
        } else {
            TablePlan table = tables.get(record.getString("TABLE_NAME"));
            String rowId = record.getString("ROW_ID");
            if (record.getInt("ROLLBACK") == 1) {
                transactions.undo(id, scn, table, rowId, type == EventType.DELETE);
            } else if (type == EventType.UNSUPPORTED || redo == null) {
                transactions.add(
                        id, scn, Change.unreadable(table, rowId, "LogMiner cannot show it"));
            } else if (record.getInt("STATUS") == NOT_RECONSTRUCTED
                    && record.getString("INFO") != null) {
                String why = "LogMiner cannot show it, as when the table has been altered since";
                transactions.add(id, scn, Change.unreadable(table, rowId, why));
            } else {
                transactions.add(id, scn, Change.of(table, rowId, type, redo));
            }
        }
    }

    /** One of over 4,000 bytes goes on in the next records. */
    private static String wholeStatement(ResultSet result) throws SQLException {
        String redo = result.getString("SQL_REDO");
        if (result.getInt("CSF") == 0) {
            return redo;
        }
        StringBuilder whole = new StringBuilder(redo);
        do {
            if (!result.next()) {
                throw new SQLException("LogMiner ended in the middle of a statement.");
            }
            whole.append(result.getString("SQL_REDO"));
        } while (result.getInt("CSF") == 1);
        return whole.toString();
    }

    /** DDL is not asked for, so a TRUNCATE is passed over. */
    private static String query(Plan plan, String pluggable) {
        List<String> lists = new ArrayList<>();
        for (int from = 0; from < plan.tables.size(); from += LONGEST_LIST) {
            lists.add(
                    plan.tables.stream()
                            .skip(from)
                            .limit(LONGEST_LIST)
                            .map(table -> quoted(table.name))
                            .collect(Collectors.joining(", ", "TABLE_NAME IN (", ")")));
        }
        return "SELECT SCN, OPERATION_CODE, RAWTOHEX(XID) AS XID, TABLE_NAME, ROW_ID, ROLLBACK,"
                + " STATUS, INFO, RS_ID, SSN, CSF, SQL_REDO,"
                + " ROUND((SYSDATE - c.TIMESTAMP) * 86400) AS AGE"
                + (pluggable == null ? "" : ", SRC_CON_NAME")
                + " FROM V$LOGMNR_CONTENTS c WHERE SCN > ? AND SCN <= ?"
                + " AND (OPERATION_CODE IN (7, 34, 36) OR OPERATION_CODE IN (1, 2, 3, 255)"
                + " AND SEG_OWNER = "
                + quoted(plan.source.log.get("schema"))
                + " AND ("
                + String.join(" OR ", lists)
                + "))";
    }

    private static String quoted(String name) {
        return "'" + name.replace("'", "''") + "'";
    }

    /** A transaction is never given up. */
    @Override
    public void abandonTransactions(Duration retention) {}

    @Override
    public void close() {}
}
