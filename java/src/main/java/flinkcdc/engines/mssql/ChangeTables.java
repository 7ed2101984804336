package flinkcdc.engines.mssql;

import static io.debezium.connector.sqlserver.SqlServerChangeRecordEmitter.OP_DELETE;
import static io.debezium.connector.sqlserver.SqlServerChangeRecordEmitter.OP_INSERT;
import static io.debezium.connector.sqlserver.SqlServerChangeRecordEmitter.OP_UPDATE_AFTER;
import static io.debezium.connector.sqlserver.SqlServerChangeRecordEmitter.OP_UPDATE_BEFORE;
import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import io.debezium.connector.sqlserver.Lsn;
import io.debezium.connector.sqlserver.SourceTimestampMode;
import io.debezium.connector.sqlserver.SqlServerChangeTable;
import io.debezium.connector.sqlserver.SqlServerChangeTablePointer;
import io.debezium.connector.sqlserver.SqlServerConnection;
import io.debezium.jdbc.JdbcConfiguration;
import io.debezium.relational.Column;
import io.debezium.relational.Table;
import io.debezium.relational.TableEditor;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Reads what SQL Server's capture job has written, some whole transactions at a time.
 *
 * <p>The connector's own loop is not used. It skips what the cleanup has removed, and its values
 * lose digits of a time. Here the server spells each value, just as it does for the copier.
 */
final class ChangeTables {
    private static final int TRANSACTIONS_AT_ONCE = 1000;

    private final Plan plan;
    private final Connection connection;
    private final SqlServerConnection catalog;
    private final String database;
    private final Progress from;
    private final Changes changes;
    private Lsn position;

    ChangeTables(Plan plan, Connection connection, Progress from, Changes changes)
            throws SQLException {
        this.plan = plan;
        this.connection = connection;
        this.from = from;
        this.changes = changes;
        catalog = catalog(connection);
        database = connection.getCatalog();
        position = Lsn.valueOf(from.position);
        Lsn end = catalog.getMaxLsn(database);
        for (SqlServerChangeTable capture : catalog.getChangeTables(database)) {
            end = later(end, capture.getStartLsn());
        }
        if (position.compareTo(end) > 0) {
            throw new IllegalStateException(
                    "The job's position is past all that SQL Server has captured, as after a"
                            + " restore of the database. Run `flinkcdc resync`.");
        }
    }

    /** False if nothing more is captured yet. */
    boolean readOn() throws SQLException {
        // It moves while no table changes, and so keeps the position ahead of the cleanup.
        Lsn end = catalog.getMaxLsn(database);
        if (end.compareTo(position) <= 0) {
            return false;
        }
        Lsn nth = catalog.getNthTransactionLsnFromLast(database, position, TRANSACTIONS_AT_ONCE);
        Lsn to = nth.compareTo(position) > 0 ? nth : end;

        List<SqlServerChangeTable> captures = catalog.getChangeTables(database);
        Map<TablePlan, SqlServerChangeTable> read = new LinkedHashMap<>();
        for (TablePlan table : plan.tables) {
            if (after(table).compareTo(to) < 0) {
                read.put(table, covering(table, captures));
                readChanges(table, read.get(table), to);
            }
        }
        // The cleanup raises a capture's start before it deletes, so this sees what it took
        // meanwhile.
        List<SqlServerChangeTable> left = catalog.getChangeTables(database);
        for (Map.Entry<TablePlan, SqlServerChangeTable> each : read.entrySet()) {
            int id = each.getValue().getChangeTableObjectId();
            if (left.stream()
                    .noneMatch(
                            now ->
                                    now.getChangeTableObjectId() == id
                                            && covers(now, each.getKey()))) {
                throw gap(each.getKey());
            }
        }
        for (SqlServerChangeTable capture : captures) {
            if (isOf(capture, plan.source.log.get("heartbeat_table"))) {
                readHeartbeats(capture, to);
            }
        }
        position = to;
        changes.reached(to.toString().replace(":", ""));
        return true;
    }

    /** A table's copy has all that came before it was added. */
    private Lsn after(TablePlan table) {
        return later(position, Lsn.valueOf(from.tables.get(table.name).since));
    }

    /** Of a table's two capture instances, the older lacks columns and the newer lacks history. */
    private SqlServerChangeTable covering(TablePlan table, List<SqlServerChangeTable> captures) {
        List<String> names = table.columns.stream().map(c -> c.name).collect(Collectors.toList());
        return captures.stream()
                .filter(each -> isOf(each, table.name) && covers(each, table))
                .filter(each -> each.getCapturedColumns().containsAll(names))
                .max(Comparator.comparing(SqlServerChangeTable::getStartLsn))
                .orElseThrow(() -> gap(table));
    }

    private boolean covers(SqlServerChangeTable capture, TablePlan table) {
        Lsn start = capture.getStartLsn();
        return start.isAvailable() && start.compareTo(after(table)) <= 0;
    }

    private boolean isOf(SqlServerChangeTable capture, String table) {
        return plan.source.log.get("schema").equals(capture.getSourceTableId().schema())
                && capture.getSourceTableId().table().equals(table);
    }

    private IllegalStateException gap(TablePlan table) {
        return new IllegalStateException(
                String.format(
                        "SQL Server does not hold the changes since %s of `%s`: its cleanup has"
                                + " removed them, or no capture instance had all the columns then.",
                        after(table), table.name));
    }

    private void readChanges(TablePlan table, SqlServerChangeTable capture, Lsn to)
            throws SQLException {
        TableEditor layout = Table.editor().tableId(capture.getSourceTableId());
        StringBuilder cells = new StringBuilder();
        for (ColumnPlan column : table.columns) {
            String alias = "c" + layout.columns().size();
            layout.addColumn(Column.editor().name(alias).create());
            cells.append(column.select).append(" AS ").append(alias).append(", ");
        }
        capture.setSourceTable(layout.create());
        // Unlike the documented function, the table has __$command_id, without which a changed
        // key's
        // insert may come before its delete.
        String query =
                "SELECT __$start_lsn, __$seqval, __$operation, __$update_mask, "
                        + cells
                        + "(SELECT DATEDIFF(SECOND, m.tran_end_time, GETDATE())"
                        + " FROM cdc.lsn_time_mapping m WHERE m.start_lsn = __$start_lsn)"
                        + within(capture)
                        + " ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation";
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            statement.setBytes(1, after(table).getBinary());
            statement.setBytes(2, to.getBinary());
            long asked = System.currentTimeMillis();
            try (ResultSet result = statement.executeQuery()) {
                SqlServerChangeTablePointer pointer =
                        new SqlServerChangeTablePointer(
                                capture, result, SourceTimestampMode.COMMIT);
                while (pointer.next()) {
                    changes.committedAt(asked - 1000 * result.getLong(table.columns.size() + 5));
                    pass(table, pointer);
                }
            }
        }
    }

    private void pass(TablePlan table, SqlServerChangeTablePointer pointer) throws SQLException {
        int operation = pointer.getOperation();
        byte[][] row = row(pointer);
        if (operation == OP_INSERT) {
            changes.insert(table, row);
        } else if (operation == OP_DELETE) {
            changes.delete(table, row);
        } else if (operation == OP_UPDATE_BEFORE
                && pointer.next()
                && pointer.getOperation() == OP_UPDATE_AFTER) {
            changes.update(table, row, row(pointer));
        } else {
            throw new IllegalStateException(
                    "The change table of `" + table.name + "` has only half of an update.");
        }
    }

    private void readHeartbeats(SqlServerChangeTable capture, Lsn to) throws SQLException {
        String query = "SELECT token" + within(capture) + " AND __$operation <> 1 AND pipeline = ?";
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            statement.setBytes(1, position.getBinary());
            statement.setBytes(2, to.getBinary());
            statement.setString(3, plan.name);
            try (ResultSet result = statement.executeQuery()) {
                while (result.next()) {
                    changes.heartbeat(result.getString(1));
                }
            }
        }
    }

    private static String within(SqlServerChangeTable capture) {
        String name = capture.getChangeTableId().table().replace("]", "]]");
        return " FROM cdc.[" + name + "] WHERE __$start_lsn > ? AND __$start_lsn <= ?";
    }

    private static byte[][] row(SqlServerChangeTablePointer pointer) throws SQLException {
        Object[] data = pointer.getData();
        byte[][] row = new byte[data.length][];
        for (int at = 0; at < row.length; at++) {
            Object value = data[at];
            row[at] = value instanceof String ? ((String) value).getBytes(UTF_8) : (byte[]) value;
        }
        return row;
    }

    private static Lsn later(Lsn one, Lsn other) {
        return one.compareTo(other) >= 0 ? one : other;
    }

    /** The connector's queries on our connection, so that it never has the password. */
    private static SqlServerConnection catalog(Connection opened) {
        return new SqlServerConnection(
                JdbcConfiguration.empty(),
                SourceTimestampMode.COMMIT,
                null,
                null,
                Collections.emptySet(),
                false) {
            @Override
            public synchronized Connection connection(boolean executeOnConnect) {
                return opened;
            }
        };
    }
}
