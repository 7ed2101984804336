package flinkcdc.copy;

import flinkcdc.log.Progress.HeldRow;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.plan.TablePlan.KeyColumn;
import flinkcdc.sql.Connections;
import flinkcdc.write.Change;
import flinkcdc.write.Holds;
import flinkcdc.write.Recorder;
import flinkcdc.write.Shape;
import flinkcdc.write.Writer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.StringJoiner;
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
    private static final double POLL_SECONDS = 0.002;
    private static final double RETRY_SECONDS = 3;
    private static final int KEYS_A_QUERY = 100;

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
        try (Connection connection = connections.open(plan.source)) {
            for (Walk walk = nextToCut(walks); walk != null; walk = nextToCut(walks)) {
                Walk.Chunk chunk;
                try {
                    chunk = walk.cut(connection, pace.mostRows(), pace);
                } finally {
                    walk.cutting.unlock();
                }
                pace.awaitTurn(chunk.size);
                copyChunk(connection, writer, holds(shape), walk, chunk);
                pace.giveBack(chunk.size - chunk.rows);
            }
        }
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
                if (!recorder.progress().tables.get(table.name).held.isEmpty()) {
                    try (Connection connection = connections.open(plan.source);
                            Writer writer = writers.get()) {
                        retry(connection, writer, holds(shape), table);
                    } catch (SQLException error) {
                        // A table or a column is gone. The other tables still flow.
                        if (!String.valueOf(error.getSQLState()).startsWith("42")) {
                            throw error;
                        }
                    }
                }
            }
            // The log waits meanwhile, so this gets a tenth of the time at most.
            pace.rest(Math.max(RETRY_SECONDS, 10 * secondsSince(began)));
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
            source.read(
                    connection,
                    query(walk.table, chunk.condition),
                    walk.table,
                    row -> {
                        Change change = new Change(walk.table, row, false);
                        rows.add(change);
                        chunk.rows++;
                        bytes[0] += change.bytes();
                        if (bytes[0] >= WRITE_BYTES) {
                            writer.copy(holds.admit(rows), holds::hold);
                            rows.clear();
                            bytes[0] = 0;
                        }
                    });
            writer.copy(holds.admit(rows), holds::hold);
            if (recorder == null) {
                writer.commit();
            } else {
                recorder.commit(
                        writer,
                        edit -> {
                            walk.record(chunk, edit.table(walk.table.name));
                            holds.addTo(edit);
                        });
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
            List<HeldRow> held =
                    new ArrayList<>(recorder.progress().tables.get(table.name).held.values());
            for (int from = 0; from < held.size(); from += KEYS_A_QUERY) {
                Set<List<String>> gone = new LinkedHashSet<>();
                StringJoiner anyKey = new StringJoiner(" OR ");
                for (HeldRow row : held.subList(from, Math.min(from + KEYS_A_QUERY, held.size()))) {
                    anyKey.add(matching(table, row.key));
                    gone.add(row.key);
                }
                List<Change> found = new ArrayList<>();
                source.read(
                        connection,
                        query(table, anyKey.toString()),
                        table,
                        row -> found.add(new Change(table, row, false)));
                // This also spells each key as a held row has it.
                List<Change> changes = holds.admit(found);
                found.forEach(change -> gone.remove(change.keyText()));
                changes.addAll(
                        holds.admit(
                                gone.stream()
                                        .map(key -> Change.deleteOf(table, key))
                                        .collect(Collectors.toList())));
                writer.apply(changes, holds::hold);
            }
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
    private void lockOnceLoggedIsVisible(Connection connection)
            throws SQLException, InterruptedException {
        while (true) {
            besideTheLog.lockInterruptibly();
            boolean isVisible = false;
            try {
                Source.Barrier logged = source.loggedSoFar(connection);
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

    private String matching(TablePlan table, List<String> key) {
        StringJoiner all = new StringJoiner(" AND ", "(", ")");
        for (int part = 0; part < key.size(); part++) {
            KeyColumn column = table.key.get(part);
            all.add(
                    column.quoted
                            + " = "
                            + column.atValue.replace("{}", source.literal(key.get(part))));
        }
        return all.toString();
    }

    private static String query(TablePlan table, String condition) {
        String cells =
                table.columns.stream()
                        .map(column -> column.select)
                        .collect(Collectors.joining(", "));
        return "SELECT " + cells + " FROM " + table.relation + " WHERE " + condition;
    }

    private static double secondsSince(long nanos) {
        return (System.nanoTime() - nanos) / 1e9;
    }
}
