package flinkcdc.job;

import flinkcdc.log.Progress;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.sql.Connections;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.OperatorStateStore;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;

/** The state that the stock connector's reader left in a mirror of release 0.1.0. */
final class EarlierState {
    static final String NAME = "SourceReaderState";

    private EarlierState() {}

    /** Empties it, so that it is not carried on for ever. Null if it was empty. */
    static Progress take(OperatorStateStore store, Plan plan) throws Exception {
        ListState<byte[]> state =
                store.getListState(
                        new ListStateDescriptor<>(NAME, BytePrimitiveArraySerializer.INSTANCE));
        List<byte[]> splits = new ArrayList<>();
        state.get().forEach(splits::add);
        state.clear();
        if (splits.isEmpty()) {
            return null;
        }
        try (Connections connections = new Connections();
                Source source = Engines.source(plan, connections)) {
            return source.earlierProgress(splits);
        }
    }
}
