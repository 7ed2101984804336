package flinkcdc.job;

import flinkcdc.plan.Plan;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.Row;

/** Runs in the JobManager, and submits the {@link Plan} that is its one argument. */
public final class MirrorJob {
    private MirrorJob() {}

    @SuppressWarnings("deprecation") // See MirrorSource.
    public static void main(String[] args) throws Exception {
        if (args.length != 1) {
            throw new IllegalArgumentException("Give one argument: a plan in JSON.");
        }
        Plan plan = Plan.parse(args[0]);
        Configuration config = Configuration.fromMap(plan.config);
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.getExecutionEnvironment(config);
        Boundedness bounds =
                plan.isBackfill() ? Boundedness.BOUNDED : Boundedness.CONTINUOUS_UNBOUNDED;
        SingleOutputStreamOperator<Row> routed =
                new DataStreamSource<>(
                                flink,
                                Outlet.TYPE,
                                new org.apache.flink.streaming.api.operators.StreamSource<>(
                                        new MirrorSource(args[0])),
                                false,
                                "mirror",
                                bounds)
                        .setDescription("mirror " + plan.digest())
                        .uid("flinkcdc mirror")
                        .setUidHash(MirrorSource.EARLIER_ID)
                        .transform("report", Types.ROW(), new Router.Factory(args[0]))
                        .uid(Router.UID);
        if (plan.target == null) {
            Sinks.attach(flink, config, plan, routed);
        }
        flink.executeAsync();
    }
}
