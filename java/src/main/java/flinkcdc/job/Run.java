package flinkcdc.job;

import flinkcdc.copy.Copier;
import flinkcdc.copy.Copies;
import flinkcdc.copy.Indexes;
import flinkcdc.copy.KeylessCopier;
import flinkcdc.copy.LiveBackfill;
import flinkcdc.copy.Pace;
import flinkcdc.copy.Walk;
import flinkcdc.follow.Follower;
import flinkcdc.follow.Unfollowed;
import flinkcdc.log.Applier;
import flinkcdc.log.Backlog;
import flinkcdc.log.Present;
import flinkcdc.log.Progress;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Recorder;
import flinkcdc.write.Shape;
import flinkcdc.write.SqlWriter;
import flinkcdc.write.Watchdog;
import flinkcdc.write.Writer;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.flink.util.ExceptionUtils;

/** One run of the job's task, from its start until it fails or is stopped. */
final class Run {
    private static final long REPORT_MILLIS = 25;
    private static final long CONNECTING_NANOS = 2_000_000;
    private static final long ENDING_MILLIS = 5000;

    private final Plan plan;
    private final Outlet outlet;
    private final String id = UUID.randomUUID().toString();
    private final Connections connections = new Connections();
    private final Source source;
    private final Backlog backlog = new Backlog();
    private final Pace pace;
    private final Watchdog watchdog;
    private final ReadWriteLock copying = new ReentrantReadWriteLock(true);
    private final List<Thread> threads = new ArrayList<>();
    private final CompletableFuture<Void> end = new CompletableFuture<>();
    private volatile Recorder recorder;

    private interface Work {
        void run() throws Exception;
    }

    Run(Plan plan, Outlet outlet) {
        this.plan = plan;
        this.outlet = outlet;
        source = Engines.source(plan, connections);
        pace = new Pace(plan.rowsPerSecond);
        watchdog = new Watchdog(plan.target, connections);
    }

    /** Null until the run has found what it goes on from. */
    Progress progress() {
        return recorder == null ? null : recorder.progress();
    }

    void release(String position) {
        source.release(position);
    }

    void stop() {
        end.complete(null);
    }

    /** Throws {@link Replan} if another run has to take over. */
    void stream(String jobId, Progress state, boolean isFirst) throws Exception {
        CompletableFuture<Report.Maker> reports = new CompletableFuture<>();
        // Even the first steps wait for servers, and must not hold a cancellation up.
        start(
                "writer",
                () -> {
                    Writer writer = writer();
                    recorder =
                            new Recorder(
                                    writer.claim(
                                            recorded ->
                                                    Resuming.from(
                                                            plan,
                                                            jobId,
                                                            state,
                                                            recorded,
                                                            source::compare)));
                    if (plan.target == null) {
                        new Unfollowed(plan, source, connections, recorder).catchUp(writer);
                    } else if (plan.following != null) {
                        Follower follower =
                                new Follower(
                                        plan,
                                        source,
                                        connections,
                                        recorder,
                                        Engines.dialect(plan.source),
                                        Engines.target(plan),
                                        Engines.targetReader(plan),
                                        watchdog);
                        follower.catchUp(writer);
                        start("columns", () -> follower.retry(this::writer, end));
                    }
                    Progress progress = recorder.progress();

                    Applier applier =
                            new Applier(
                                    backlog,
                                    recorder,
                                    copying.writeLock(),
                                    new Shape(plan.hashKey),
                                    new Present(plan, source, connections, recorder::progress),
                                    source::compare);
                    Copies copies =
                            new Copies(
                                    plan,
                                    source,
                                    () -> Engines.targetReader(plan),
                                    this::writer,
                                    copier(pace),
                                    new KeylessCopier(plan, source, connections, applier, recorder),
                                    recorder,
                                    pace);
                    LiveBackfill backfill = new LiveBackfill(plan, source, applier, copies, pace);
                    Indexes indexes = new Indexes(plan, connections, recorder);
                    start(
                            "log",
                            () -> {
                                source.follow(progress, backlog);
                                throw new IOException("The source has ended its log's stream.");
                            });
                    start("copies", () -> copies.run(walks -> copy(walks, pace, plan.readers)));
                    start("backfill", () -> backfill.run(() -> Inbox.take(jobId), this::copy));
                    start("indexes", () -> indexes.build(() -> Engines.target(plan), pace));
                    start("held rows", () -> copier(pace).retryHeldRows(this::writer));
                    reports.complete(
                            new Report.Maker(
                                    plan,
                                    recorder,
                                    backlog,
                                    applier,
                                    copies,
                                    indexes,
                                    backfill,
                                    source::compare));
                    applier.run(writer);
                });
        // A checkpoint counts as a sign of health, and a report as one of a position in this log.
        outlet.withCheckpointsHeldBack(
                () -> {
                    while (isFirst && !backlog.isConnected() && !end.isDone()) {
                        LockSupport.parkNanos(CONNECTING_NANOS);
                    }
                });
        untilTheEnd(
                () -> {
                    String report =
                            reports.isDone() && backlog.isConnected()
                                    ? reports.get().ifChanged()
                                    : null;
                    if (report != null) {
                        outlet.report(report);
                    }
                });
    }

    void backfill() throws Exception {
        List<Walk> walks = new ArrayList<>();
        plan.pieces.forEach(
                piece ->
                        walks.add(
                                new Walk(source, plan.table(piece.table), piece.condition, null)));
        start(
                "copies",
                () -> {
                    copy(walks, pace, plan.readers);
                    stop();
                });
        untilTheEnd(() -> {});
    }

    private void copy(List<Walk> walks, Pace rate, int readers) throws InterruptedException {
        List<Thread> copiers = new ArrayList<>();
        for (int number = 0; number < readers; number++) {
            copiers.add(
                    start(
                            "copier " + number,
                            () -> {
                                try (Writer writer = writer()) {
                                    copier(rate).copy(walks, writer);
                                }
                            }));
        }
        for (Thread copier : copiers) {
            copier.join();
        }
        if (end.isDone()) {
            throw new CancellationException();
        }
    }

    private Copier copier(Pace rate) {
        return new Copier(plan, source, connections, copying.readLock(), rate, recorder);
    }

    private Writer writer() {
        return plan.target == null
                ? outlet
                : new SqlWriter(
                        plan,
                        id,
                        connections,
                        Engines.target(plan),
                        Engines.targetReader(plan),
                        watchdog);
    }

    private synchronized Thread start(String name, Work work) {
        Thread thread =
                new Thread(
                        () -> {
                            try {
                                work.run();
                            } catch (CancellationException anotherThreadHasTheCause) {
                                return;
                            } catch (Exception | Error failure) {
                                end.completeExceptionally(failure);
                            }
                        },
                        "flinkcdc " + plan.name + " " + name);
        thread.setDaemon(true);
        threads.removeIf(earlier -> !earlier.isAlive());
        threads.add(thread);
        thread.start();
        return thread;
    }

    private synchronized List<Thread> threads() {
        return new ArrayList<>(threads);
    }

    private void untilTheEnd(Work meanwhile) throws Exception {
        if (plan.target != null) {
            start("watchdog", () -> watchdog.run(Engines.target(plan), end));
        }
        try {
            while (true) {
                try {
                    end.get(REPORT_MILLIS, TimeUnit.MILLISECONDS);
                    return;
                } catch (TimeoutException running) {
                    meanwhile.run();
                }
            }
        } catch (ExecutionException failure) {
            ExceptionUtils.rethrowException(failure.getCause());
        } finally {
            close();
        }
    }

    /** An interrupt comes last: it could tear a record that is on its way to a sink. */
    private void close() throws InterruptedException {
        stop();
        pace.close();
        backlog.close();
        source.close();
        connections.close();
        try {
            outlet.shut();
            long deadline = System.currentTimeMillis() + ENDING_MILLIS;
            for (Thread thread : threads()) {
                thread.join(Math.max(deadline - System.currentTimeMillis(), 1));
            }
        } finally {
            threads().forEach(Thread::interrupt);
        }
    }
}
