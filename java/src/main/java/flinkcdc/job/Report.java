package flinkcdc.job;

import flinkcdc.copy.Copies;
import flinkcdc.copy.Indexes;
import flinkcdc.copy.LiveBackfill;
import flinkcdc.log.Applier;
import flinkcdc.log.Backlog;
import flinkcdc.log.Progress;
import flinkcdc.log.Progress.HeldRow;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.write.Holds;
import flinkcdc.write.Recorder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What the job says of itself, as `JobReport` in `model/job_plan.py` reads it. */
@SuppressWarnings("UnusedVariable") // The fields are read as JSON.
final class Report {
    private static final int HELD_SHOWN = 20;

    private final int version = 1;
    private String position;
    private Double pendingSince;
    private final List<Copy> copies = new ArrayList<>();
    private final List<Held> held = new ArrayList<>();
    private int heldCount;
    private List<String> heartbeats;
    private LiveBackfill.Answer slice;
    private final Map<String, String> stale = new HashMap<>();

    private static final class Copy {
        String table;
        long rows;
        Long rowsExpected;
        Double percent;
        Double secondsLeft;
        String waitingFor;
        String reason;
        String after;
    }

    private static final class Held {
        String table;
        List<String> key;
        String column;
        String error;

        /** A whole table. */
        Held(String table, String error) {
            this.table = table;
            key = Collections.emptyList();
            this.error = error;
        }

        Held(HeldRow row) {
            table = row.table;
            key = row.key;
            column = row.column;
            error = row.error;
        }
    }

    /** Makes a run's reports. */
    static final class Maker {
        private final Plan plan;
        private final Recorder recorder;
        private final Backlog backlog;
        private final Applier applier;
        private final Copies copies;
        private final Indexes indexes;
        private final LiveBackfill backfill;
        private final Comparator<String> positions;
        private final Map<String, Long> rowsSeen = new HashMap<>();
        private long beganAt = System.nanoTime();
        private long rowsCopied;
        private boolean isIdle;
        private List<Object> reported;

        Maker(
                Plan plan,
                Recorder recorder,
                Backlog backlog,
                Applier applier,
                Copies copies,
                Indexes indexes,
                LiveBackfill backfill,
                Comparator<String> positions) {
            this.indexes = indexes;
            this.backfill = backfill;
            this.positions = positions;
            this.plan = plan;
            this.recorder = recorder;
            this.backlog = backlog;
            this.applier = applier;
            this.copies = copies;
            recorder.progress().tables.forEach((name, table) -> rowsSeen.put(name, table.rows));
        }

        /** Null if there is nothing new. */
        String ifChanged() {
            Report report = new Report();
            // Before the progress, which is then at least as new.
            report.heartbeats = applier.heartbeats();
            report.slice = backfill.answer();
            Map<String, String> unbuilt = indexes.unbuilt();
            long pendingSince = backlog.pendingSince();
            Map<String, String> obstacles = copies.obstacles();
            Set<String> waiting = copies.awaitingWriters();
            String known = backlog.columnsKnownAt();
            Progress progress = recorder.progress();
            // The next run has to alter the target first, and may have to copy.
            if (plan.tables.stream()
                    .anyMatch(
                            table ->
                                    table.obstacle == null
                                            && !progress.tables
                                                    .get(table.name)
                                                    .alterations
                                                    .isEmpty())) {
                return null;
            }
            List<Object> facts =
                    Arrays.asList(
                            progress,
                            pendingSince,
                            report.heartbeats,
                            obstacles,
                            waiting,
                            known,
                            report.slice,
                            unbuilt);
            if (facts.equals(reported)) {
                return null;
            }
            reported = facts;
            report.position =
                    known != null && positions.compare(known, progress.position) < 0
                            ? known
                            : progress.position;
            report.pendingSince = pendingSince == 0 ? null : pendingSince / 1000.0;
            progress.tables.forEach((name, table) -> report.add(name, table, obstacles.get(name)));
            addCopies(report, progress, obstacles.keySet(), waiting);
            unbuilt.forEach(
                    (name, error) -> report.addUnbuilt(name, progress.tables.get(name), error));
            return Json.write(report);
        }

        /** Tables are copied in turn, so each has to wait for those before it. */
        private void addCopies(
                Report report, Progress progress, Set<String> held, Set<String> waiting) {
            double rowsPerSecond = rowsPerSecond(progress);
            long rowsLeft = 0;
            for (TablePlan planned : plan.tables) {
                Progress.Table table = progress.tables.get(planned.name);
                if (table.copied || held.contains(planned.name)) {
                    continue;
                }
                Copy copy = new Copy();
                copy.table = planned.name;
                copy.rows = table.rows;
                copy.rowsExpected = planned.rowsExpected;
                if (table.cause != null) {
                    copy.reason = table.cause.reason;
                    boolean isKnown = table.nextCause == null || table.nextCause.after != null;
                    copy.after = isKnown ? table.cause.after : null;
                }
                copy.waitingFor =
                        waiting.contains(planned.name)
                                ? "a transaction that wrote to the table before its copy began"
                                : null;
                if (copy.rowsExpected != null && copy.rowsExpected > 0) {
                    rowsLeft += Math.max(copy.rowsExpected - copy.rows, 0);
                    // The statistics may be too low.
                    copy.percent =
                            Math.min(Math.floor(1000.0 * copy.rows / copy.rowsExpected) / 10, 99);
                    copy.secondsLeft =
                            rowsPerSecond > 0 ? Math.ceil(rowsLeft / rowsPerSecond) : null;
                }
                report.copies.add(copy);
            }
        }

        /** Since it last had nothing to copy. */
        private double rowsPerSecond(Progress progress) {
            if (isIdle) {
                beganAt = System.nanoTime();
                rowsCopied = 0;
            }
            isIdle = progress.tables.values().stream().allMatch(table -> table.copied);
            progress.tables.forEach(
                    (name, table) ->
                            rowsCopied += Math.max(table.rows - rowsSeen.put(name, table.rows), 0));
            return rowsCopied / (Math.max(System.nanoTime() - beganAt, 1) / 1e9);
        }
    }

    /** A table's first copy ends with its indexes. */
    private void addUnbuilt(String name, Progress.Table table, String error) {
        if (!error.isEmpty()) {
            held.add(new Held(name, error));
        } else if (table.copied) {
            Copy copy = new Copy();
            copy.table = name;
            copy.rows = table.rows;
            copy.waitingFor = "its indexes";
            copies.add(copy);
        }
    }

    private void add(String name, Progress.Table table, String obstacle) {
        if (obstacle != null && !table.copied) {
            held.add(new Held(name, obstacle));
        } else if (table.hasOverflowed) {
            held.add(
                    new Held(
                            name,
                            "The target refuses over "
                                    + Holds.MOST_IN_A_TABLE
                                    + " of its rows. It is copied again once those have been written"));
        }
        table.held.values().stream().limit(HELD_SHOWN).map(Held::new).forEach(held::add);
        heldCount += table.held.size();
        if (table.staleAsOf != null) {
            stale.put(name, table.staleAsOf);
        }
    }
}
