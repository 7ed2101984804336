package flinkcdc.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.report.Desk;
import flinkcdc.report.Message;
import flinkcdc.report.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.operators.coordination.OperatorEventGateway;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.AbstractStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.CoordinatedOperatorFactory;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.StreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.OutputTag;

/** Sends reports to the {@link Desk}, and each table's rows to its sink. */
final class Router extends AbstractStreamOperator<Row>
        implements OneInputStreamOperator<Tuple3<Integer, Boolean, byte[][]>, Row> {
    /** `REPORTER` in `runtimes/jars/mirror_jar.py` is derived from it. */
    static final String UID = "flinkcdc report";

    private static final long serialVersionUID = 1L;

    private final transient OperatorEventGateway coordinator;
    private final transient Plan plan;
    private final transient List<OutputTag<Row>> tags;

    private Router(StreamOperatorParameters<Row> parameters, Plan plan) {
        OperatorID id = parameters.getStreamConfig().getOperatorID();
        this.plan = plan;
        coordinator = parameters.getOperatorEventDispatcher().getOperatorEventGateway(id);
        String jobId = parameters.getContainingTask().getEnvironment().getJobID().toString();
        parameters
                .getOperatorEventDispatcher()
                .registerEventHandler(id, event -> Inbox.put(jobId, ((Request) event).slice));
        tags = plan.tables.stream().map(Router::tag).collect(Collectors.toList());
        processingTimeService = parameters.getProcessingTimeService();
        setup(parameters.getContainingTask(), parameters.getStreamConfig(), parameters.getOutput());
    }

    /** Text and bytes, after the origin if there is one. */
    static OutputTag<Row> tag(TablePlan table) {
        List<TypeInformation<?>> types = new ArrayList<>();
        if (table.originColumn != null) {
            types.add(Types.STRING);
        }
        table.columns.forEach(
                column ->
                        types.add(
                                column.writtenKind() == Kind.BYTES
                                        ? Types.PRIMITIVE_ARRAY(Types.BYTE)
                                        : Types.STRING));
        String[] names =
                IntStream.range(0, types.size()).mapToObj(at -> "c" + at).toArray(String[]::new);
        return new OutputTag<>(
                "rows " + table.place,
                Types.ROW_NAMED(names, types.toArray(new TypeInformation<?>[0])));
    }

    @Override
    public void processElement(StreamRecord<Tuple3<Integer, Boolean, byte[][]>> record) {
        Tuple3<Integer, Boolean, byte[][]> item = record.getValue();
        byte[][] cells = item.f2;
        if (item.f0 == Outlet.REPORT) {
            coordinator.sendEventToCoordinator(new Message(cells[0]));
            return;
        }
        TablePlan table = plan.tables.get(item.f0);
        int first = table.originColumn == null ? 0 : 1;
        Row row = new Row(item.f1 ? RowKind.DELETE : RowKind.INSERT, first + cells.length);
        if (first == 1) {
            row.setField(0, table.name);
        }
        for (int at = 0; at < cells.length; at++) {
            boolean isAsItIs =
                    cells[at] == null || table.columns.get(at).writtenKind() == Kind.BYTES;
            row.setField(first + at, isAsItIs ? cells[at] : new String(cells[at], UTF_8));
        }
        output.collect(tags.get(item.f0), new StreamRecord<>(row));
    }

    /** Makes the operator and its coordinator. */
    static final class Factory extends AbstractStreamOperatorFactory<Row>
            implements OneInputStreamOperatorFactory<Tuple3<Integer, Boolean, byte[][]>, Row>,
                    CoordinatedOperatorFactory<Row> {
        private static final long serialVersionUID = 1L;

        private final String planJson;

        Factory(String planJson) {
            this.planJson = planJson;
            chainingStrategy = ChainingStrategy.ALWAYS;
        }

        @Override
        @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
        public <T extends StreamOperator<Row>> T createStreamOperator(
                StreamOperatorParameters<Row> parameters) {
            return (T) new Router(parameters, Plan.parse(planJson));
        }

        @Override
        public OperatorCoordinator.Provider getCoordinatorProvider(String name, OperatorID id) {
            return new Desk.Provider(id);
        }

        @Override
        public Class<Router> getStreamOperatorClass(ClassLoader loader) {
            return Router.class;
        }
    }
}
