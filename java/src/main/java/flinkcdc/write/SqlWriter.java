package flinkcdc.write;

import flinkcdc.log.Progress;
import flinkcdc.log.Reader;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.sql.Sql;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

    private static final long PING_NANOS = TimeUnit.SECONDS.toNanos(3);
    private static final int PING_TIMEOUT_SECONDS = 30;

    /** Half the time after which our sessions ask the server to close them. */
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(60);

    private final Plan plan;
    private final Connections connections;
    private final Dialect dialect;
    private final Reader reader;
    private final Watchdog watchdog;
    private final PositionTable positions;
    private long session;
    private Connection connection;
    private boolean hasWritten;
    private long usedAt;

    public SqlWriter(
            Plan plan,
            String run,
            Connections connections,
            Dialect dialect,
            Reader reader,
            Watchdog watchdog) {
        this.reader = reader;
        this.watchdog = watchdog;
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
        Map<TablePlan, Surplus> keyless = new LinkedHashMap<>();
        Map<TablePlan, Map<ByteBuffer, Change>> lastVersions = new LinkedHashMap<>();
        for (Change change : changes) {
            if (change.table.isKeyless()) {
                keyless.computeIfAbsent(change.table, table -> new Surplus()).add(change);
                continue;
            }
            Change earlier =
                    last.computeIfAbsent(change.table, table -> new LinkedHashMap<>())
                            .put(change.key(), change);
            if (change.table.deletedAt != null
                    && change.isDelete
                    && earlier != null
                    && !earlier.isDelete) {
                lastVersions
                        .computeIfAbsent(change.table, table -> new LinkedHashMap<>())
                        .put(change.key(), earlier);
            }
        }
        for (Surplus surplus : keyless.values()) {
            applyCounted(surplus, refused);
        }
        for (Map<ByteBuffer, Change> ofTable : lastVersions.values()) {
            // These are kept as they were when they were deleted. One that is refused is not worth
            // a hold.
            refusedOf(ofTable.values());
        }
        for (Map<ByteBuffer, Change> ofTable : last.values()) {
            List<Change> deletes = new ArrayList<>();
            List<Change> upserts = new ArrayList<>();
            ofTable.values().forEach(change -> (change.isDelete ? deletes : upserts).add(change));
            write(dialect::delete, deletes, KEYS_A_DELETE, refused);
            List<Change> again = new ArrayList<>();
            write(
                    dialect::upsert,
                    upserts,
                    Integer.MAX_VALUE,
                    (change, refusal) -> again.add(change));
            // A later row may have given up a value that an index of the target keeps unique.
            Collections.reverse(again);
            Map<Change, Refusal> left = refusedOf(again);
            if (left.values().stream().filter(refusal -> refusal.isClash).count() > 1) {
                left = untangled(left, changes);
            }
            left.forEach(refused);
        }
    }

    private void applyCounted(Surplus surplus, BiConsumer<Change, Refusal> refused)
            throws SQLException {
        copy(surplus.takeInserts(), refused);
        for (Map.Entry<Change, Long> delete : surplus.deletes().entrySet()) {
            if (deleteAlike(delete.getKey(), delete.getValue()) < delete.getValue()) {
                refused.accept(delete.getKey(), Refusal.NOT_THERE);
            }
        }
    }

    @Override
    public void clear(TablePlan table, Collection<Change> alike) throws SQLException {
        if (alike == null) {
            Connection open = connection();
            asking(
                    () -> {
                        Connections.execute(open, dialect.deleting(table) + "1 = 1");
                        return null;
                    });
            return;
        }
        for (Change row : alike) {
            deleteAlike(row, null);
        }
    }

    private long deleteAlike(Change row, Long most) throws SQLException {
        Connection open = connection();
        try {
            return asking(() -> dialect.deleteAlike(open, row.table, row.row, most));
        } catch (SQLException error) {
            if (dialect.isAboutValues(error)) {
                return 0;
            }
            throw error;
        }
    }

    private Map<Change, Refusal> refusedOf(Collection<Change> upserts) throws SQLException {
        Map<Change, Refusal> left = new LinkedHashMap<>();
        write(dialect::upsert, new ArrayList<>(upserts), Integer.MAX_VALUE, left::put);
        return left;
    }

    /**
     * Rows that swap unique values cannot be written in any order. They take the steps that they
     * took at the source, or else are deleted first. Returns those that are still refused, which
     * keep their earlier version.
     */
    private Map<Change, Refusal> untangled(Map<Change, Refusal> refused, List<Change> log)
            throws SQLException {
        TablePlan table = refused.keySet().iterator().next().table;
        Set<ByteBuffer> keys =
                refused.keySet().stream().map(Change::key).collect(Collectors.toSet());
        List<Change> steps =
                log.stream()
                        .filter(step -> step.table.equals(table) && keys.contains(step.key()))
                        .collect(Collectors.toList());
        if (steps.size() > keys.size() && tryOut(() -> takesEach(steps))) {
            return new LinkedHashMap<>();
        }
        Map<Change, Refusal> left = new LinkedHashMap<>(refused);
        List<Change> clashing =
                refused.keySet().stream()
                        .filter(row -> refused.get(row).isClash)
                        .collect(Collectors.toList());
        if (table.deletedAt == null && losesNothingByADelete(table)) {
            while (clashing.size() > 1 && !tryOut(() -> takesAnew(clashing))) {
                // Each try has taken out those that something else is in the way of.
            }
            if (clashing.size() > 1) {
                clashing.forEach(left::remove);
            }
        }
        return left;
    }

    private boolean takesEach(List<Change> steps) throws SQLException {
        List<Change> refused = new ArrayList<>();
        for (int at = 0; at < steps.size() && refused.isEmpty(); at++) {
            Statement statement = steps.get(at).isDelete ? dialect::delete : dialect::upsert;
            write(statement, steps.subList(at, at + 1), 1, (step, why) -> refused.add(step));
        }
        return refused.isEmpty();
    }

    private boolean takesAnew(List<Change> rows) throws SQLException {
        write(dialect::delete, rows, KEYS_A_DELETE, (kept, why) -> {});
        return !rows.removeAll(refusedOf(rows).keySet());
    }

    /** Undoes what was written unless the answer is yes. */
    private boolean tryOut(Watchdog.Call<Boolean, SQLException> attempt) throws SQLException {
        Savepoint before = asking(connection::setSavepoint);
        boolean isKept = attempt.run();
        return asking(
                () -> {
                    if (!isKept) {
                        connection.rollback(before);
                    }
                    connection.releaseSavepoint(before);
                    return isKept;
                });
    }

    /** Not if the target's table has columns of its own. */
    private boolean losesNothingByADelete(TablePlan table) throws SQLException {
        String query = "SELECT * FROM " + dialect.quote(table.target) + " LIMIT 0";
        return asking(
                () -> {
                    try (java.sql.Statement statement = Connections.plainStatement(connection);
                            ResultSet result = statement.executeQuery(query)) {
                        return result.getMetaData().getColumnCount()
                                        == dialect.columns(table, false).size()
                                && !dialect.passesDeletesOn(connection, table);
                    }
                });
    }

    @Override
    public List<Change> keysReferring(
            TablePlan table, int[] places, List<byte[][]> values, int most) throws Exception {
        String condition = References.condition(dialect, table, places, values);
        if (condition == null || most < 0) {
            return null;
        }
        String own = table.written.condition == null ? "" : " AND " + table.written.condition;
        List<Change> keys = new ArrayList<>();
        Connection open = connection();
        watchdog.during(
                session,
                () -> {
                    reader.readWhere(
                            open,
                            table.written,
                            condition + own + " LIMIT " + (most + 1),
                            row -> keys.add(new Change(table.written, row, true)));
                    return null;
                });
        return keys.size() > most ? null : keys;
    }

    private <T> T asking(Watchdog.Call<T, SQLException> call) throws SQLException {
        return watchdog.during(session, call);
    }

    @Override
    public void copy(List<Change> rows, BiConsumer<Change, Refusal> refused) throws SQLException {
        write(dialect::load, rows, Integer.MAX_VALUE, refused);
    }

    @Override
    public Progress claim(UnaryOperator<Progress> fromRecorded) throws SQLException {
        connection();
        Progress progress =
                asking(
                        () -> {
                            Progress next = fromRecorded.apply(positions.lock(connection));
                            positions.replace(connection, next);
                            return next;
                        });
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
        connection();
        asking(
                () -> {
                    if (hasMoved || tables.isEmpty()) {
                        after.writes++;
                        positions.updatePosition(connection, after);
                    }
                    for (String table : tables) {
                        positions.updateTable(connection, table, after);
                    }
                    return null;
                });
        commit();
    }

    @Override
    public void commit() throws SQLException {
        if (hasWritten) {
            asking(
                    () -> {
                        connection.commit();
                        return null;
                    });
        }
        hasWritten = false;
        usedAt = System.nanoTime();
    }

    @Override
    public void rollBack() throws SQLException {
        if (hasWritten) {
            connection.rollback();
        }
        hasWritten = false;
    }

    /** A server that comes back may have lost commits, which only a new run finds out. */
    @Override
    public void keepInTouch() throws SQLException {
        if (connection != null && System.nanoTime() - usedAt > PING_NANOS) {
            if (!asking(() -> connection.isValid(PING_TIMEOUT_SECONDS))) {
                throw new SQLException("The connection to the target was lost.");
            }
            usedAt = System.nanoTime();
        }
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
        List<byte[][]> rows =
                changes.stream().map(change -> change.row).collect(Collectors.toList());
        connection();
        try {
            asking(
                    () -> {
                        statement.run(connection, first.table, rows);
                        return null;
                    });
        } catch (SQLException error) {
            if (!dialect.isAboutValues(error)) {
                throw error;
            }
            if (changes.size() > 1) {
                writeWhatFits(statement, changes.subList(0, changes.size() / 2), refused);
                writeWhatFits(
                        statement, changes.subList(changes.size() / 2, changes.size()), refused);
            } else if (!first.isDelete || isInTheTarget(first)) {
                refused.accept(
                        first,
                        inSourceTerms(
                                first.table,
                                dialect.refusal(error, connection, first.table, first.row)));
            }
        }
    }

    /** Not if the target cannot even read the key. */
    private boolean isInTheTarget(Change change) throws SQLException {
        Sql query =
                new Sql()
                        .add(
                                "SELECT 1 FROM "
                                        + dialect.quote(change.table.target)
                                        + " WHERE ("
                                        + String.join(",", dialect.columns(change.table, true))
                                        + ") = ");
        dialect.appendRows(query, change.table, Collections.singletonList(change.row), true);
        Savepoint before = connection.setSavepoint();
        try {
            boolean isThere = !Connections.rows(connection, query.toString()).isEmpty();
            connection.releaseSavepoint(before);
            return isThere;
        } catch (SQLException error) {
            connection.rollback(before);
            if (dialect.isAboutValues(error)) {
                return false;
            }
            throw error;
        }
    }

    private static Refusal inSourceTerms(TablePlan table, Refusal refusal) {
        return table.columns.stream()
                .filter(column -> column.target.equalsIgnoreCase(refusal.column))
                .map(column -> new Refusal(column.name, refusal.error, refusal.isClash))
                .findFirst()
                .orElse(refusal);
    }

    /** In a transaction. Only a copier's lies idle. */
    private Connection connection() throws SQLException {
        if (connection == null || (!hasWritten && System.nanoTime() - usedAt > IDLE_NANOS)) {
            close();
            connection = connections.open(plan.target);
            session = dialect.session(connection);
            connection.setAutoCommit(false);
        }
        hasWritten = true;
        usedAt = System.nanoTime();
        return connection;
    }
}
