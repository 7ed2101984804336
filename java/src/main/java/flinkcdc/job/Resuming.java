package flinkcdc.job;

import flinkcdc.log.Progress;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;

/** Decides what a run goes on from. */
final class Resuming {
    private Resuming() {}

    /**
     * `state` is Flink's and `recorded` the target's; either may be null. The target knows best, if
     * it was written by this job, or by the one whose state this is. If another revision has
     * written since, the log is replayed from the state, which rewrites whatever that one left out.
     */
    static Progress from(
            Plan plan,
            String jobId,
            Progress state,
            Progress recorded,
            Comparator<String> positions) {
        String origin = state == null || state.origin == null ? jobId : state.origin;
        String lineage = origin + " " + plan.digest();
        Progress next;
        boolean replays = false;
        if (recorded != null
                && (lineage.equals(recorded.lineage)
                        || (state != null && recorded.lineage.equals(state.lineage)))) {
            next = recorded.copy();
            // Only a target that has lost commits is behind the state by more than other tables'
            // changes.
            if (state != null
                    && state.writes == recorded.writes
                    && positions.compare(state.position, next.position) > 0) {
                next.position = state.position;
            }
        } else if (state != null) {
            next = state.copy();
            replays = true;
        } else {
            next = new Progress();
            next.position = plan.start;
        }
        Map<String, Progress.Table> known = next.tables;
        next.origin = origin;
        next.lineage = lineage;
        next.tables = new HashMap<>();
        for (TablePlan table : plan.tables) {
            Progress.Table progress = known.get(table.name);
            // A deploy that failed may have copied it, into a table that has been emptied since.
            if (progress == null
                    || (plan.added.contains(table.name) && !jobId.equals(progress.addedBy))) {
                progress = new Progress.Table();
                progress.since = plan.start;
                progress.addedBy = jobId;
            }
            if (replays && table.isKeyless() && progress.copied) {
                progress = progress.copy();
                progress.copyAgain(
                        Progress.Cause.of(
                                "a replay of the log, which would double its rows", null));
            }
            if (table.known != null
                    && progress.followed.stream()
                            .anyMatch(change -> change.number <= table.known.followed)) {
                progress = progress.copy();
                progress.followed =
                        progress.followed.stream()
                                .filter(change -> change.number > table.known.followed)
                                .collect(Collectors.toList());
            }
            next.tables.put(table.name, progress);
        }
        return next;
    }
}
