package flinkcdc.write;

import flinkcdc.log.Progress;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** Writes a SQL target with statements of many rows, in one transaction up to each commit. */
public final class SqlWriter implements Writer {
    /** On the heap. As text it is less, and well below MySQL's smallest default for a packet. */
    private static final long STATEMENT_BYTES = 2 << 20;

    /** With more, MySQL gives up on the index. */
    private static final int KEYS_A_DELETE = 2000;

    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final Plan plan;
    private final Connections connections;
    private final Dialect dialect;
    private final PositionTable positions;
    private Connection connection;
    private boolean hasWritten;
    private long committedAt;

    public SqlWriter(Plan plan, String run, Connections connections, Dialect dialect) {
        this.plan = plan;
        this.connections = connections;
        this.dialect = dialect;
        positions = new PositionTable(plan.name, run, dialect);
    }

    private interface Statement {
        void run(Connection connection, TablePlan table, List<byte[][]> rows) throws SQLException;
    }

    /**
     * Only each key's last change is written. Deletes come first, as the target may take two keys
     * for one.
     */
    @Override
    public void apply(List<Change> changes, BiConsumer<Change, Refusal> refused)
            throws SQLException {
        Map<TablePlan, Map<ByteBuffer, Change>> last = new LinkedHashMap<>();
        for (Change change : changes) {
            last.computeIfAbsent(change.table, table -> new LinkedHashMap<>())
                    .put(change.key(), change);
        }
        for (Map<ByteBuffer, Change> ofTable : last.values()) {
            List<Change> deletes = new ArrayList<>();
            List<Change> upserts = new ArrayList<>();
            ofTable.values().forEach(change -> (change.isDelete ? deletes : upserts).add(change));
            write(dialect::delete, deletes, KEYS_A_DELETE, refused);
            write(dialect::upsert, upserts, Integer.MAX_VALUE, refused);
        }
    }

    @Override
    public void copy(List<Change> rows, BiConsumer<Change, Refusal> refused) throws SQLException {
        write(dialect::load, rows, Integer.MAX_VALUE, refused);
    }

    @Override
    public Progress claim(UnaryOperator<Progress> fromRecorded) throws SQLException {
        Progress progress = fromRecorded.apply(positions.lock(connection()));
        positions.replace(connection, progress);
        commit();
        return progress;
    }

    /**
     * A position that only passes other tables' changes is not recorded: on the source's own
     * server, that would be one more.
     */
    @Override
    public void commit(Progress before, Progress after) throws SQLException {
        boolean hasMoved = !before.position.equals(after.position);
        List<String> tables = PositionTable.changedTables(before, after);
        if (!hasWritten && tables.isEmpty()) {
            return;
        }
        if (hasMoved || tables.isEmpty()) {
            after.writes++;
            positions.updatePosition(connection(), after);
        }
        for (String table : tables) {
            positions.updateTable(connection(), table, after);
        }
        commit();
    }

    @Override
    public void commit() throws SQLException {
        if (hasWritten) {
            connection.commit();
        }
        hasWritten = false;
        committedAt = System.nanoTime();
    }

    @Override
    public void close() throws SQLException {
        if (connection != null) {
            connection.close();
        }
    }

    private void write(
            Statement statement,
            List<Change> changes,
            int most,
            BiConsumer<Change, Refusal> refused)
            throws SQLException {
        int from = 0;
        long bytes = 0;
        for (int at = 0; at < changes.size(); at++) {
            bytes += changes.get(at).bytes();
            if (bytes >= STATEMENT_BYTES || at + 1 - from >= most || at + 1 == changes.size()) {
                writeWhatFits(statement, changes.subList(from, at + 1), refused);
                from = at + 1;
                bytes = 0;
            }
        }
    }

    /** Halves a statement that is refused, down to the rows at fault. */
    private void writeWhatFits(
            Statement statement, List<Change> changes, BiConsumer<Change, Refusal> refused)
            throws SQLException {
        Change first = changes.get(0);
        try {
            statement.run(
                    connection(),
                    first.table,
                    changes.stream().map(change -> change.row).collect(Collectors.toList()));
        } catch (SQLException error) {
            if (!dialect.isAboutValues(error)) {
                throw error;
            }
            if (changes.size() > 1) {
                writeWhatFits(statement, changes.subList(0, changes.size() / 2), refused);
                writeWhatFits(
                        statement, changes.subList(changes.size() / 2, changes.size()), refused);
            } else if (!(first.isDelete && error.getSQLState().startsWith("22"))) {
                // Otherwise it is the delete of a key that the target cannot even read.
                refused.accept(
                        first,
                        inSourceTerms(
                                first.table,
                                dialect.refusal(error, connection, first.table, first.row)));
            }
        }
    }

    private static Refusal inSourceTerms(TablePlan table, Refusal refusal) {
        return table.columns.stream()
                .filter(column -> column.target.equalsIgnoreCase(refusal.column))
                .map(column -> new Refusal(column.name, refusal.error))
                .findFirst()
                .orElse(refusal);
    }

    /** In a transaction. A server or a proxy may have closed a connection that lay idle. */
    private Connection connection() throws SQLException {
        boolean wasIdle = !hasWritten && System.nanoTime() - committedAt > IDLE_NANOS;
        if (connection == null || (wasIdle && !connection.isValid(10))) {
            connection = connections.open(plan.target);
            connection.setAutoCommit(false);
        }
        hasWritten = true;
        return connection;
    }
}
