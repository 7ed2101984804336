package flinkcdc.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.operators.coordination.CoordinationRequest;
import org.apache.flink.runtime.operators.coordination.CoordinationRequestHandler;
import org.apache.flink.runtime.operators.coordination.CoordinationResponse;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.operators.coordination.OperatorEvent;

/**
 * Keeps the task's newest report in the JobManager, where the REST API can ask for it. Metrics are
 * ten seconds old, and a row in the target would be one more change where it shares the source's
 * server.
 */
final class ReportCoordinator implements OperatorCoordinator, CoordinationRequestHandler {
    private volatile Message newest = Message.NONE;

    /** Python finds the report after the last line break of this object's bytes. */
    static final class Message implements OperatorEvent, CoordinationResponse {
        private static final long serialVersionUID = 1L;
        private static final Message NONE = new Message(new byte[0]);

        @SuppressWarnings("UnusedVariable")
        private final byte[] text;

        Message(byte[] report) {
            text = ("\nreport " + new String(report, UTF_8)).getBytes(UTF_8);
        }
    }

    @Override
    public CompletableFuture<CoordinationResponse> handleCoordinationRequest(
            CoordinationRequest request) {
        return CompletableFuture.completedFuture(newest);
    }

    @Override
    public void handleEventFromOperator(int subtask, int attempt, OperatorEvent event) {
        newest = (Message) event;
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
    public void executionAttemptReady(int subtask, int attempt, SubtaskGateway gateway) {}

    @Override
    public void notifyCheckpointComplete(long checkpointId) {}

    @Override
    public void start() {}

    @Override
    public void close() {}
}
