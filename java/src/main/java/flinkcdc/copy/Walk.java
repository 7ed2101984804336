package flinkcdc.copy;

import flinkcdc.log.Progress;
import flinkcdc.log.Reader;
import flinkcdc.plan.TablePlan;
import flinkcdc.plan.TablePlan.KeyColumn;
import flinkcdc.sql.Connections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Cuts a table into chunks along the reader's own index, so that no key is missed however keys are
 * spread.
 */
public final class Walk {
    private static final int FIRST_ROWS = 2000;
    private static final int MOST_ROWS = 100_000;
    private static final int GROWTH = 4;

    /** The log's writer waits for a chunk, so one should not take longer. */
    private static final double CHUNK_SECONDS = 0.5;

    public final TablePlan table;

    /** Held while a chunk is cut. */
    final Lock cutting = new ReentrantLock();

    volatile boolean isCut;
    volatile boolean awaitsWriters;

    /** Why it was given up: the source lacks the table, or one of its columns. */
    volatile String obstacle;

    /** A live backfill's, which is no part of the table's progress. */
    boolean isAsked;

    private final String condition;
    private final Reader source;
    private final Deque<Chunk> unrecorded = new ArrayDeque<>();
    private List<String> after;
    private boolean hasBegun;
    private volatile int size = FIRST_ROWS;

    /** The rows that match a condition, up to a bound. */
    static final class Chunk {
        String condition;
        int size;
        long rows;
        private List<String> through;
        private boolean isDone;
    }

    /** The condition and the bound may be null. */
    public Walk(Reader source, TablePlan table, String condition, List<String> after) {
        this.source = source;
        this.table = table;
        this.condition = condition;
        this.after = after;
    }

    public boolean awaitsWriters() {
        return awaitsWriters;
    }

    Chunk cut(Connection connection, int most, Pace pace) throws SQLException {
        if (!hasBegun && !isAsked) {
            Reader.Barrier writers = source.earlierWriters(connection, table);
            while (!writers.hasPassed()) {
                awaitsWriters = true;
                pace.rest(0.05);
            }
            awaitsWriters = false;
            hasBegun = true;
        }
        Chunk chunk = new Chunk();
        chunk.size = Math.min(size, most);
        String query =
                String.format(
                        "SELECT %s FROM %s WHERE %s ORDER BY %s %s",
                        listed(key -> key.bound),
                        table.relation,
                        between(after, null),
                        listed(key -> table.relation + "." + key.quoted),
                        source.oneRowAfter(chunk.size - 1L));
        List<List<String>> found = Connections.rows(connection, query);
        chunk.through = found.isEmpty() ? null : found.get(0);
        if (chunk.through != null && chunk.through.equals(after)) {
            throw new SQLException(
                    "`"
                            + table.name
                            + "` cannot be cut into chunks: its source does not order its keys as it compares them.");
        }
        chunk.condition = between(after, chunk.through);
        after = chunk.through;
        isCut = after == null;
        synchronized (unrecorded) {
            unrecorded.add(chunk);
        }
        return chunk;
    }

    void took(Chunk chunk, double seconds) {
        double fitting = chunk.size * Math.min(CHUNK_SECONDS / seconds, GROWTH);
        // Where each round trip is slow, smaller chunks would be no quicker.
        size = (int) Math.max(Math.min(fitting, MOST_ROWS), FIRST_ROWS / 10.0);
    }

    /** Moves the table's mark past the chunks that are done with none missing before them. */
    void record(Chunk chunk, Progress.Table progress) {
        synchronized (unrecorded) {
            chunk.isDone = true;
            while (!unrecorded.isEmpty() && unrecorded.peek().isDone) {
                Chunk done = unrecorded.remove();
                progress.rows += done.rows;
                progress.through = done.through;
                if (done.through == null) {
                    progress.endCopy();
                }
            }
        }
    }

    private String between(List<String> lower, List<String> upper) {
        StringJoiner all = new StringJoiner(" AND ").setEmptyValue("1 = 1");
        if (condition != null) {
            all.add("(" + condition + ")");
        }
        if (lower != null) {
            all.add(beyond(lower, ">"));
        }
        if (upper != null) {
            all.add(beyond(upper, "<="));
        }
        return all.toString();
    }

    private String beyond(List<String> bound, String operator) {
        List<String> columns = new ArrayList<>();
        List<String> values = new ArrayList<>();
        for (int part = 0; part < bound.size(); part++) {
            columns.add(table.key.get(part).quoted);
            values.add(table.key.get(part).atBound.replace("{}", source.literal(bound.get(part))));
        }
        return source.beyond(columns, values, operator);
    }

    private String listed(Function<KeyColumn, String> part) {
        return table.key.stream().map(part).collect(Collectors.joining(", "));
    }
}
