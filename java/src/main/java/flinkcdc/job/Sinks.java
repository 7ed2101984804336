package flinkcdc.job;

import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.util.OutputTag;

/** The connectors of Kafka, a search index or Paimon, behind a view of each table's rows. */
final class Sinks {
    private Sinks() {}

    static void attach(
            StreamExecutionEnvironment flink,
            Configuration config,
            Plan plan,
            SingleOutputStreamOperator<Row> routed) {
        StreamTableEnvironment tables =
                StreamTableEnvironment.create(
                        flink, EnvironmentSettings.newInstance().withConfiguration(config).build());
        // Told of upserts, Flink would keep every row in state, to work the old ones out.
        ChangelogMode changes =
                plan.isBackfill() ? ChangelogMode.insertOnly() : ChangelogMode.all();
        for (TablePlan table : plan.tables) {
            OutputTag<Row> tag = Router.tag(table);
            // A sink must run in its task's own thread, which the source's threads are not.
            DataStream<Row> rows =
                    routed.getSideOutput(tag)
                            .map(row -> row, tag.getTypeInfo())
                            .name(tag.getId())
                            .startNewChain();
            tables.createTemporaryView(
                    "`" + tag.getId() + "`",
                    tables.fromChangelogStream(rows, Schema.newBuilder().build(), changes));
        }
        plan.sinkSetup.forEach(tables::executeSql);
        StreamStatementSet inserts = tables.createStatementSet();
        plan.sinkInserts.forEach(inserts::addInsertSql);
        inserts.attachAsDataStream();
    }
}
