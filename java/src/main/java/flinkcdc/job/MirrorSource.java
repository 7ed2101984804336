package flinkcdc.job;

import flinkcdc.log.Progress;
import flinkcdc.log.Replan;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import java.util.Collections;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.OperatorStateStore;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;

/**
 * The job's one task, and its state.
 *
 * <p>A source function, since that is stopped before a final savepoint is taken. The newer
 * interface has splits and an enumerator, for which one reader has no use.
 */
@SuppressWarnings("deprecation")
final class MirrorSource
        extends org.apache.flink.streaming.api.functions.source.RichSourceFunction<
                Tuple3<Integer, Boolean, byte[][]>>
        implements CheckpointedFunction, CheckpointListener {
    /** The operator that has the state in a savepoint of release 0.1.0. */
    static final String EARLIER_ID = "cbc357ccb763df2852fee8c4fc7d55f2";

    private static final long serialVersionUID = 1L;

    private final String planJson;
    private transient Plan plan;
    private transient ListState<String> state;
    private transient volatile Progress restored;
    private transient NavigableMap<Long, String> positions;
    private transient volatile Run run;
    private transient volatile boolean isCancelled;

    MirrorSource(String planJson) {
        this.planJson = planJson;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        plan = Plan.parse(planJson);
        positions = new TreeMap<>();
        OperatorStateStore store = context.getOperatorStateStore();
        state = store.getListState(new ListStateDescriptor<>("progress", Types.STRING));
        for (String json : state.get()) {
            restored = Json.read(json, Progress.class, Progress.VERSION);
        }
        if (store.getRegisteredStateNames().contains(EarlierState.NAME)) {
            Progress earlier = EarlierState.take(store, plan);
            restored = restored == null ? earlier : restored;
        } else if (plan.restores && restored == null) {
            throw new IllegalStateException(
                    "There is no operator for the state of a mirror in that savepoint.");
        }
    }

    @Override
    public void run(SourceContext<Tuple3<Integer, Boolean, byte[][]>> context) throws Exception {
        for (boolean isFirst = true; ; isFirst = false) {
            // A run changes its plan.
            run =
                    new Run(
                            Plan.parse(planJson),
                            new Outlet(context.getCheckpointLock(), context::collect));
            if (isCancelled) {
                return;
            }
            try {
                if (plan.isBackfill()) {
                    run.backfill();
                } else {
                    run.stream(
                            getRuntimeContext().getJobInfo().getJobId().toString(),
                            restored,
                            isFirst);
                }
                return;
            } catch (Replan columnsHaveChanged) {
                restored = run.progress();
            }
        }
    }

    @Override
    public void cancel() {
        isCancelled = true;
        if (run != null) {
            run.stop();
        }
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        Progress progress = run == null ? null : run.progress();
        if (progress == null && !plan.isBackfill()) {
            // It has not reached the target yet. A later job must still begin where this one would
            // have.
            progress =
                    restored != null
                            ? restored
                            : Resuming.from(
                                    plan,
                                    getRuntimeContext().getJobInfo().getJobId().toString(),
                                    null,
                                    null,
                                    null);
        }
        if (progress != null) {
            state.update(Collections.singletonList(Json.write(progress)));
            positions.put(context.getCheckpointId(), progress.position);
        }
    }

    @Override
    public void notifyCheckpointComplete(long checkpointId) {
        String position = positions.get(checkpointId);
        positions.headMap(checkpointId, true).clear();
        if (position != null && run != null) {
            run.release(position);
        }
    }
}
