package flinkcdc.report;

import flinkcdc.sql.Sql;
import org.apache.flink.runtime.operators.coordination.CoordinationResponse;
import org.apache.flink.runtime.operators.coordination.OperatorEvent;

/**
 * A JSON document from a task. Python finds it after the last line break of this object's bytes.
 */
public final class Message implements OperatorEvent, CoordinationResponse {
    static final Message NONE = new Message(new byte[0]);

    private static final long serialVersionUID = 1L;

    @SuppressWarnings("UnusedVariable")
    private final byte[] text;

    public Message(byte[] json) {
        text = new Sql().add("\nreport ").add(json).bytes();
    }
}
