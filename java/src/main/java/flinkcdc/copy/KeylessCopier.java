package flinkcdc.copy;

import flinkcdc.log.Applier;
import flinkcdc.log.Names;
import flinkcdc.log.Progress;
import flinkcdc.log.Progress.Cause;
import flinkcdc.log.Reader;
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
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Copies a table that has no key: whole, in one transaction of the target, while the log flows. See
 * {@link Recount}.
 */
public final class KeylessCopier {
    private static final long WRITE_BYTES = 2 << 20;
    private static final int MOST_READS = 50;
    private static final double POLL_SECONDS = 0.005;
    private static final long LEAST_RETRY_NANOS = TimeUnit.SECONDS.toNanos(3);

    private final Plan plan;
    private final Source source;
    private final Connections connections;
    private final Applier applier;
    private final Recorder recorder;
    private final Map<String, Long> retryAt = new HashMap<>();
    private final Set<String> outrun = new HashSet<>();

    public KeylessCopier(
            Plan plan, Source source, Connections connections, Applier applier, Recorder recorder) {
        this.plan = plan;
        this.source = source;
        this.connections = connections;
        this.applier = applier;
        this.recorder = recorder;
    }

    /**
     * Which rows the target has refused is not known, so all are tried again, for a tenth of the
     * time at most.
     */
    void retryIfDue(TablePlan table, Supplier<Writer> writers) throws Exception {
        Progress.Table progress = recorder.progress().tables.get(table.name);
        if (progress.copied
                && !progress.held.isEmpty()
                && System.nanoTime()
                                - retryAt.computeIfAbsent(
                                        table.name, first -> System.nanoTime() + LEAST_RETRY_NANOS)
                        > 0) {
            copyAgain(table, "the target refused a row", writers);
        }
    }

    void copyAgain(TablePlan table, String reason, Supplier<Writer> writers) throws Exception {
        try (Writer writer = writers.get()) {
            applier.betweenTransactions(
                    () ->
                            recorder.commit(
                                    writer,
                                    edit ->
                                            edit.table(table.name)
                                                    .copyAgain(Cause.of(reason, null))));
        }
    }

    /** After a copy that the table's changes have outrun. */
    boolean rests(TablePlan table) {
        return outrun.contains(table.name) && System.nanoTime() - retryAt.get(table.name) < 0;
    }

    /** After an {@link Obstacle} the target is as it was. */
    void copy(TablePlan table, Writer writer, Pace pace) throws Exception {
        long began = System.nanoTime();
        outrun.remove(table.name);
        try (Connection reading = connections.open(plan.source);
                Connection asking = connections.openBesideTheLog(plan.source)) {
            await(source.earlierWriters(asking, table), writer, pace);
            new Attempt(table, writer, pace, reading, asking).run();
        } finally {
            applier.divertTo(change -> {});
            retryAt.put(
                    table.name,
                    System.nanoTime()
                            + Math.max(LEAST_RETRY_NANOS, 10 * (System.nanoTime() - began)));
        }
    }

    private static void await(Reader.Barrier barrier, Writer writer, Pace pace)
            throws SQLException {
        while (!barrier.hasPassed()) {
            writer.keepInTouch();
            pace.rest(POLL_SECONDS);
        }
    }

    private final class Attempt {
        private final TablePlan table;
        private final Writer writer;
        private final Pace pace;
        private final Connection reading;
        private final Connection asking;
        private final Recount recount;
        private final Holds holds;
        private final List<Change> unwritten = new ArrayList<>();
        private long bytes;
        private long rows;
        private String horizon;

        Attempt(TablePlan table, Writer writer, Pace pace, Connection reading, Connection asking)
                throws Exception {
            this.table = table;
            this.writer = writer;
            this.pace = pace;
            this.reading = reading;
            this.asking = asking;
            recount = new Recount(table, source::compare);
            holds = new Holds(recorder::progress, new Shape(plan.hashKey));
        }

        void run() throws Exception {
            writer.clear(table, null);
            // So that few changes are in doubt.
            awaitLog(source.endOfLog(asking));
            applier.divertTo(recount::add);
            Map<List<Object>, Change> wanted = null;
            for (int reads = 0; reads < MOST_READS; reads++) {
                read(wanted);
                awaitLog(horizon);
                wanted = recount.nextRead();
                if (wanted.isEmpty()) {
                    applier.betweenTransactions(this::commit);
                    return;
                }
                writer.clear(table, wanted.values());
            }
            throw outrunBy("some of its rows never stand still long enough to be counted");
        }

        private Obstacle outrunBy(String changes) {
            outrun.add(table.name);
            return new Obstacle(
                    new SQLException(
                            "It has no key, and "
                                    + changes
                                    + ". It is tried again later. A primary key would let it be copied under any load."));
        }

        private void requireRoom() throws Obstacle {
            if (recount.hasOverflowed()) {
                throw outrunBy(
                        "more of its rows change during one copy than the job keeps in memory");
            }
        }

        private void read(Map<List<Object>, Change> wanted) throws Exception {
            await(source.loggedSoFar(asking), writer, pace);
            horizon = null;
            rows = 0;
            try {
                requireNames();
                source.readWhere(
                        reading,
                        table,
                        "1 = 1",
                        row -> {
                            noteHorizon();
                            Change change = new Change(table, row, false);
                            unwritten.add(change);
                            bytes += change.bytes();
                            if (bytes >= WRITE_BYTES || unwritten.size() >= pace.mostRows()) {
                                write(wanted);
                            }
                        });
            } catch (SQLException error) {
                throw horizon == null && Reader.isAboutAName(error) ? new Obstacle(error) : error;
            }
            noteHorizon();
            write(wanted);
            requireNames();
        }

        private void requireNames() throws SQLException {
            if (!Names.areAsLogged(plan, source, asking, table, recorder.progress())) {
                throw new Obstacle(
                        new SQLException(
                                "Its columns have changed, and the log has not told of that yet."));
            }
        }

        private void noteHorizon() throws SQLException {
            if (horizon == null) {
                horizon = source.endOfLog(asking);
                recount.readBeganBefore(horizon);
            }
        }

        private void write(Map<List<Object>, Change> wanted) throws SQLException {
            requireRoom();
            pace.awaitTurn(unwritten.size());
            rows += unwritten.size();
            List<Change> shaped = holds.admit(unwritten);
            shaped.removeIf(row -> wanted != null && !wanted.containsKey(row.likeness()));
            shaped.addAll(recount.takeInserts());
            writer.copy(shaped, holds::hold);
            writer.keepInTouch();
            unwritten.clear();
            bytes = 0;
        }

        private void awaitLog(String position) throws SQLException {
            await(() -> source.compare(recorder.progress().position, position) >= 0, writer, pace);
        }

        private void commit() throws SQLException {
            requireRoom();
            writer.apply(recount.takeRest(), holds::hold);
            recorder.commit(
                    writer,
                    edit -> {
                        Progress.Table progress = edit.table(table.name);
                        progress.rows = rows;
                        progress.held.clear();
                        progress.endCopy();
                        holds.addTo(edit);
                    });
        }
    }
}
