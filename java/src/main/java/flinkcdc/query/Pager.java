package flinkcdc.query;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.Json;
import flinkcdc.report.Desk;
import flinkcdc.report.Message;
import flinkcdc.report.Request;
import java.util.StringJoiner;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.operators.coordination.OperatorEventGateway;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.AbstractStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.CoordinatedOperatorFactory;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.StreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.types.Row;

/** Hands a query's rows to the {@link Desk}, each page once the one before it has been taken. */
final class Pager extends AbstractStreamOperator<Void>
        implements OneInputStreamOperator<Row, Void>, BoundedOneInput {
    /** `_PAGER` in `runtimes/jars/statements.py` is derived from it. */
    static final String UID = "flinkcdc pages";

    private static final long serialVersionUID = 1L;
    private static final int PAGE_CHARACTERS = 1 << 19;

    /** A reader that is gone must not keep the slot for ever. */
    private static final long PATIENCE_NANOS = TimeUnit.MINUTES.toNanos(5);

    private final transient OperatorEventGateway coordinator;
    private final transient MailboxExecutor mailbox;
    private transient StringJoiner rows = new StringJoiner(",");
    private long sent;
    private long taken;

    private Pager(StreamOperatorParameters<Void> parameters, MailboxExecutor mailbox) {
        OperatorID id = parameters.getStreamConfig().getOperatorID();
        this.mailbox = mailbox;
        coordinator = parameters.getOperatorEventDispatcher().getOperatorEventGateway(id);
        parameters
                .getOperatorEventDispatcher()
                .registerEventHandler(id, event -> taken = ((Request) event).taken);
        processingTimeService = parameters.getProcessingTimeService();
        setup(parameters.getContainingTask(), parameters.getStreamConfig(), parameters.getOutput());
    }

    @Override
    public void processElement(StreamRecord<Row> record) throws Exception {
        rows.add(Json.write(Statements.cells(record.getValue())));
        if (rows.length() > PAGE_CHARACTERS) {
            send(false);
        }
    }

    @Override
    public void endInput() throws Exception {
        send(true);
    }

    private void send(boolean isLast) throws Exception {
        sent++;
        String page = "{\"is_last\":" + isLast + ",\"rows\":[" + rows + "]}";
        coordinator.sendEventToCoordinator(new Message(page.getBytes(UTF_8)));
        rows = new StringJoiner(",");
        for (long began = System.nanoTime(); taken < sent; ) {
            if (System.nanoTime() - began > PATIENCE_NANOS) {
                throw new TimeoutException("Nobody is reading the query's rows.");
            }
            if (!mailbox.tryYield()) {
                Thread.sleep(2);
            }
        }
    }

    /** Makes the operator and its coordinator. */
    static final class Factory extends AbstractStreamOperatorFactory<Void>
            implements OneInputStreamOperatorFactory<Row, Void>, CoordinatedOperatorFactory<Void> {
        private static final long serialVersionUID = 1L;

        Factory() {
            chainingStrategy = ChainingStrategy.ALWAYS;
        }

        @Override
        @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
        public <T extends StreamOperator<Void>> T createStreamOperator(
                StreamOperatorParameters<Void> parameters) {
            return (T)
                    new Pager(
                            parameters,
                            parameters
                                    .getContainingTask()
                                    .getMailboxExecutorFactory()
                                    .createExecutor(-1));
        }

        @Override
        public OperatorCoordinator.Provider getCoordinatorProvider(String name, OperatorID id) {
            return new Desk.Provider(id);
        }

        @Override
        public Class<Pager> getStreamOperatorClass(ClassLoader loader) {
            return Pager.class;
        }
    }
}
