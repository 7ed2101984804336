package flinkcdc.copy;

import flinkcdc.log.Names;
import flinkcdc.log.Reader;
import flinkcdc.log.Replan;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Change;
import flinkcdc.write.Holds;
import flinkcdc.write.Recorder;
import flinkcdc.write.Shape;
import flinkcdc.write.Writer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * Copies rows beside the running log.
 *
 * <p>A chunk must never overwrite a change that is newer than its read. So it shares a lock from
 * before its read until its commit, which the log's writer takes alone. And it reads only once the
 * source shows every transaction that is logged. What the log brings later, it writes over the
 * chunk.
 */
public final class Copier {
    private static final long WRITE_BYTES = 2 << 20;
    private static final int POLLS_UNDER_THE_LOCK = 20;
    private static final int POLLS_FOR_NAMES = 100;
    private static final double POLL_SECONDS = 0.002;
    private static final double RETRY_SECONDS = 3;

    private static final int KEYS_A_SWEEP = 2000;

    private final Plan plan;
    private final Source source;
    private final Connections connections;
    private final Lock besideTheLog;
    private final Pace pace;

    /** Null for a backfill. */
    private final Recorder recorder;

    public Copier(
            Plan plan,
            Source source,
            Connections connections,
            Lock besideTheLog,
            Pace pace,
            Recorder recorder) {
        this.plan = plan;
        this.source = source;
        this.connections = connections;
        this.besideTheLog = besideTheLog;
        this.pace = pace;
        this.recorder = recorder;
    }

    /** One thread's share. Returns when no chunk is left to cut. */
    public void copy(List<Walk> walks, Writer writer) throws Exception {
        Shape shape = new Shape(plan.hashKey);
        try (Connection connection = openSource()) {
            for (Walk walk = nextToCut(walks); walk != null; walk = nextToCut(walks)) {
                try {
                    copyNextChunk(connection, writer, shape, walk);
                } catch (Obstacle missing) {
                    walk.obstacle = missing.getMessage();
                    walk.isCut = true;
                    if (walk.isAsked) {
                        // Its connections may be in the middle of a chunk.
                        walks.forEach(other -> other.isCut = true);
                    }
                }
            }
        }
    }

    private void copyNextChunk(Connection connection, Writer writer, Shape shape, Walk walk)
            throws Exception {
        Walk.Chunk chunk;
        try {
            chunk = walk.cut(connection, pace.mostRows(), pace);
        } catch (SQLException error) {
            throw walk.isAsked ? new Obstacle(error) : ofTheSource(walk.table, error);
        } finally {
            walk.cutting.unlock();
        }
        pace.awaitTurn(chunk.size);
        for (int poll = 0; !areNamesAsLogged(connection, walk.table); poll++) {
            if (poll == POLLS_FOR_NAMES) {
                throw new Obstacle(
                        new SQLException(
                                "Its columns have changed, and the log has not told of that yet."));
            }
            pace.rest(0.05);
        }
        copyChunk(connection, writer, holds(shape), walk, chunk);
        pace.giveBack(chunk.size - chunk.rows);
    }

    /**
     * A first copy fails, and so its deploy does, unless the log may yet explain. No other must
     * stop the other tables.
     */
    private SQLException ofTheSource(TablePlan table, SQLException error) {
        boolean isLater =
                recorder != null
                        && (table.known != null
                                || recorder.progress().tables.get(table.name).cause != null);
        if (!Reader.isAboutATable(error, table)) {
            return error;
        }
        return isLater
                ? new Obstacle(error)
                : new SQLException(Obstacle.inWords(error), error.getSQLState());
    }

    /**
     * Reads the held rows again from time to time, as the target may have been fixed. Ends only
     * with an exception.
     */
    public void retryHeldRows(Supplier<Writer> writers) throws Exception {
        Shape shape = new Shape(plan.hashKey);
        while (true) {
            long began = System.nanoTime();
            for (TablePlan table : plan.tables) {
                if (table.obstacle == null
                        && !table.isKeyless()
                        && !recorder.progress().tables.get(table.name).held.isEmpty()) {
                    try (Connection connection = openSource();
                            Writer writer = writers.get()) {
                        retry(connection, writer, holds(shape), table);
                    } catch (SQLException error) {
                        // A table or a column is gone. The other tables still flow.
                        if (!String.valueOf(error.getSQLState()).startsWith("42")
                                && !Reader.isAboutATable(error, table)) {
                            throw error;
                        }
                    }
                }
            }
            // The log waits meanwhile, so this gets a tenth of the time at most.
            pace.rest(Math.max(RETRY_SECONDS, 10 * secondsSince(began)));
        }
    }

    /**
     * Deletes the target's rows that the source lacks. A copy has to follow, which brings back any
     * row whose key the two spell differently.
     */
    void sweep(TablePlan table, Reader target, Writer writer) throws Exception {
        Shape shape = new Shape(plan.hashKey);
        Walk walk = new Walk(target, table.written, table.written.condition, null);
        try (Connection fromSource = openSource();
                Connection fromTarget = connections.open(plan.target)) {
            while (!walk.isCut) {
                Walk.Chunk chunk =
                        walk.cut(fromTarget, Math.min(pace.mostRows(), KEYS_A_SWEEP), pace);
                pace.awaitTurn(chunk.size);
                lockOnceLoggedIsVisible(fromSource);
                try {
                    List<List<String>> keys = new ArrayList<>();
                    target.readWhere(
                            fromTarget,
                            table.written,
                            chunk.condition,
                            row -> {
                                Change key = new Change(table.written, row, true);
                                shape.apply(key);
                                keys.add(key.keyText());
                            });
                    List<Change> found = lookUp(fromSource, table, keys);
                    found.forEach(shape::apply);
                    Holds holds = holds(shape);
                    writer.apply(holds.admit(Change.deletesOf(table, keys, found)), holds::hold);
                    recorder.commit(writer, holds::addTo);
                    pace.giveBack(chunk.size - keys.size());
                } finally {
                    besideTheLog.unlock();
                }
            }
        }
    }

    /** So that nothing is deleted of a table that could not then be copied. */
    void requireNames(TablePlan table) throws Exception {
        try (Connection connection = openSource()) {
            source.readWhere(connection, table, "1 = 0", row -> {});
        } catch (SQLException error) {
            throw ofTheSource(table, error);
        }
    }

    private List<Change> lookUp(Connection connection, TablePlan table, List<List<String>> keys)
            throws Exception {
        try {
            return source.readKeys(connection, table.keyOnly(), keys);
        } catch (SQLException error) {
            throw ofTheSource(table, error);
        }
    }

    private Connection openSource() throws SQLException {
        return recorder == null
                ? connections.open(plan.source)
                : connections.openBesideTheLog(plan.source);
    }

    private boolean areNamesAsLogged(Connection connection, TablePlan table) throws SQLException {
        if (recorder == null) {
            Names.requireHiddenInPlace(plan, source, connection, table);
            return true;
        }
        return Names.areAsLogged(plan, source, connection, table, recorder.progress());
    }

    /** For rows that leave before their query has ended. A connector cannot take them back. */
    private void requireNamesMidway(TablePlan table) throws Exception {
        if (plan.target == null && table.hidesAny()) {
            try (Connection other = openSource()) {
                if (!areNamesAsLogged(other, table)) {
                    throw new Replan();
                }
            }
        }
    }

    private Holds holds(Shape shape) {
        return new Holds(recorder == null ? null : recorder::progress, shape);
    }

    /** With its lock taken. Threads share a large table, and spread over small ones. */
    private Walk nextToCut(List<Walk> walks) {
        while (true) {
            boolean isLeft = false;
            for (Walk walk : walks) {
                if (!walk.isCut && walk.cutting.tryLock()) {
                    if (!walk.isCut) {
                        return walk;
                    }
                    walk.cutting.unlock();
                }
                isLeft |= !walk.isCut;
            }
            if (!isLeft) {
                return null;
            }
            pace.rest(0.005);
        }
    }

    private void copyChunk(
            Connection connection, Writer writer, Holds holds, Walk walk, Walk.Chunk chunk)
            throws Exception {
        lockOnceLoggedIsVisible(connection);
        try {
            long began = System.nanoTime();
            List<Change> rows = new ArrayList<>();
            long[] bytes = {0};
            try {
                source.readWhere(
                        connection,
                        walk.table,
                        chunk.condition,
                        row -> {
                            Change change = new Change(walk.table, row, false);
                            rows.add(change);
                            chunk.rows++;
                            bytes[0] += change.bytes();
                            if (bytes[0] >= WRITE_BYTES) {
                                if (rows.size() == chunk.rows) {
                                    requireNamesMidway(walk.table);
                                }
                                writer.copy(holds.admit(rows), holds::hold);
                                rows.clear();
                                bytes[0] = 0;
                            }
                        });
            } catch (SQLException error) {
                // A statement is refused before its first row. Any later error may be the target's.
                SQLException cause =
                        walk.isAsked
                                ? new Obstacle(error)
                                : chunk.rows == 0 || walk.table.filter != null
                                        ? ofTheSource(walk.table, error)
                                        : error;
                if (cause instanceof Obstacle) {
                    writer.rollBack();
                }
                throw cause;
            }
            if (!areNamesAsLogged(connection, walk.table)) {
                throw new Replan();
            }
            writer.copy(holds.admit(rows), holds::hold);
            if (recorder == null) {
                writer.commit();
            } else {
                recorder.commit(
                        writer,
                        edit -> {
                            if (!walk.isAsked) {
                                walk.record(chunk, edit.table(walk.table.name));
                            }
                            holds.addTo(edit);
                        });
            }
            if (walk.isAsked && holds.first() != null) {
                walk.obstacle = "The target cannot hold a row of " + holds.first();
            }
            walk.took(chunk, secondsSince(began));
        } finally {
            besideTheLog.unlock();
        }
    }

    private void retry(Connection connection, Writer writer, Holds holds, TablePlan table)
            throws Exception {
        lockOnceLoggedIsVisible(connection);
        try {
            List<List<String>> held =
                    recorder.progress().tables.get(table.name).held.values().stream()
                            .map(row -> row.key)
                            .collect(Collectors.toList());
            List<Change> found = source.readKeys(connection, table, held);
            if (!areNamesAsLogged(connection, table)) {
                return;
            }
            // This also spells each key as a held row has it.
            List<Change> changes = holds.admit(found);
            changes.addAll(holds.admit(Change.deletesOf(table, held, found)));
            writer.apply(changes, holds::hold);
            recorder.commit(writer, holds::addTo);
        } finally {
            besideTheLog.unlock();
        }
    }

    /**
     * A commit that waits for a replica can stay out of sight for long, and the log must flow
     * meanwhile.
     */
    @SuppressWarnings("LockNotBeforeTry")
    void lockOnceLoggedIsVisible(Connection connection) throws SQLException, InterruptedException {
        while (true) {
            besideTheLog.lockInterruptibly();
            boolean isVisible = false;
            try {
                Reader.Barrier logged = source.loggedSoFar(connection);
                for (int poll = 0; poll < POLLS_UNDER_THE_LOCK && !isVisible; poll++) {
                    pace.rest(poll * POLL_SECONDS);
                    isVisible = logged.hasPassed();
                }
                if (isVisible) {
                    return;
                }
            } finally {
                if (!isVisible) {
                    besideTheLog.unlock();
                }
            }
            pace.rest(0.2);
        }
    }

    private static double secondsSince(long nanos) {
        return (System.nanoTime() - nanos) / 1e9;
    }
}
