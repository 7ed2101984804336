package flinkcdc.report;

import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.operators.coordination.CoordinationRequest;
import org.apache.flink.runtime.operators.coordination.CoordinationRequestHandler;
import org.apache.flink.runtime.operators.coordination.CoordinationResponse;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.operators.coordination.OperatorEvent;

/**
 * Keeps a task's newest message in the JobManager, where the REST API can ask for it. Metrics are
 * ten seconds old, and a row in the target would be one more change where it shares the source's
 * server.
 */
public final class Desk implements OperatorCoordinator, CoordinationRequestHandler {
    private Message newest = Message.NONE;
    private SubtaskGateway task;
    private long taken;

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Flink fails the task if the event is lost.
    public CompletableFuture<CoordinationResponse> handleCoordinationRequest(
            CoordinationRequest request) {
        Request asked = (Request) request;
        if (asked.taken > taken) {
            taken = asked.taken;
            newest = Message.NONE;
            task.sendEvent(asked);
        } else if (asked.slice != null && !Message.NONE.equals(newest)) {
            task.sendEvent(asked);
        }
        return CompletableFuture.completedFuture(newest);
    }

    @Override
    public void handleEventFromOperator(int subtask, int attempt, OperatorEvent event) {
        newest = (Message) event;
    }

    @Override
    public void executionAttemptReady(int subtask, int attempt, SubtaskGateway gateway) {
        task = gateway;
    }

    @Override
    public void executionAttemptFailed(int subtask, int attempt, Throwable reason) {
        newest = Message.NONE;
    }

    @Override
    public void subtaskReset(int subtask, long checkpointId) {
        newest = Message.NONE;
    }

    @Override
    public void resetToCheckpoint(long checkpointId, byte[] state) {
        newest = Message.NONE;
    }

    @Override
    public void checkpointCoordinator(long checkpointId, CompletableFuture<byte[]> state) {
        state.complete(new byte[0]);
    }

    @Override
    public void notifyCheckpointComplete(long checkpointId) {}

    @Override
    public void start() {}

    @Override
    public void close() {}

    /** For an operator's factory. */
    public static final class Provider implements OperatorCoordinator.Provider {
        private static final long serialVersionUID = 1L;

        private final OperatorID id;

        public Provider(OperatorID id) {
            this.id = id;
        }

        @Override
        public OperatorID getOperatorId() {
            return id;
        }

        @Override
        public OperatorCoordinator create(OperatorCoordinator.Context context) {
            return new Desk();
        }
    }
}
