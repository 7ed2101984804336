package flinkcdc.job;

import flinkcdc.copy.Walk;
import flinkcdc.log.Applier;
import flinkcdc.log.Backlog;
import flinkcdc.log.Progress;
import flinkcdc.log.Progress.HeldRow;
import flinkcdc.plan.Json;
import flinkcdc.write.Recorder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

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

    private static final class Copy {
        String table;
        long rows;
        Long rowsExpected;
        Double percent;
        Double secondsLeft;
        String waitingFor;
    }

    private static final class Held {
        String table;
        List<String> key;
        String column;
        String error;

        Held(HeldRow row) {
            table = row.table;
            key = row.key;
            column = row.column;
            error = row.error;
        }
    }

    /** Makes a run's reports. */
    static final class Maker {
        private final Recorder recorder;
        private final Backlog backlog;
        private final Applier applier;
        private final List<Walk> walks;
        private final long beganAt = System.nanoTime();
        private final long rowsAtFirst;
        private List<Object> reported;

        Maker(Recorder recorder, Backlog backlog, Applier applier, List<Walk> walks) {
            this.recorder = recorder;
            this.backlog = backlog;
            this.applier = applier;
            this.walks = walks;
            rowsAtFirst = rowsCopied(recorder.progress());
        }

        /** Null if there is nothing new. */
        String ifChanged() {
            Report report = new Report();
            // Before the progress, which is then at least as new.
            report.heartbeats = applier.heartbeats();
            long pendingSince = backlog.pendingSince();
            Progress progress = recorder.progress();
            List<Object> facts =
                    Arrays.asList(
                            progress,
                            pendingSince,
                            report.heartbeats,
                            walks.stream().filter(Walk::awaitsWriters).count());
            if (facts.equals(reported)) {
                return null;
            }
            reported = facts;
            report.position = progress.position;
            report.pendingSince = pendingSince == 0 ? null : pendingSince / 1000.0;
            for (Progress.Table table : progress.tables.values()) {
                table.held.values().stream()
                        .limit(HELD_SHOWN)
                        .map(Held::new)
                        .forEach(report.held::add);
                report.heldCount += table.held.size();
            }
            addCopies(report, progress);
            return Json.write(report);
        }

        /** Tables are copied in turn, so each has to wait for those before it. */
        private void addCopies(Report report, Progress progress) {
            double rowsPerSecond =
                    (rowsCopied(progress) - rowsAtFirst) / ((System.nanoTime() - beganAt) / 1e9);
            long rowsLeft = 0;
            for (Walk walk : walks) {
                Progress.Table table = progress.tables.get(walk.table.name);
                if (table.copied) {
                    continue;
                }
                Copy copy = new Copy();
                copy.table = walk.table.name;
                copy.rows = table.rows;
                copy.rowsExpected = walk.table.rowsExpected;
                copy.waitingFor =
                        walk.awaitsWriters()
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

        private long rowsCopied(Progress progress) {
            return walks.stream()
                    .mapToLong(walk -> progress.tables.get(walk.table.name).rows)
                    .sum();
        }
    }
}
