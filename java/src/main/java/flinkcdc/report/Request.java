package flinkcdc.report;

import org.apache.flink.runtime.operators.coordination.CoordinationRequest;
import org.apache.flink.runtime.operators.coordination.OperatorEvent;

/** Python writes this object's bytes itself, so its name, version and fields must not change. */
public final class Request implements CoordinationRequest, OperatorEvent {
    private static final long serialVersionUID = 1L;

    /** How many of a query's pages have been taken. */
    public long taken;

    /** For a mirror's job to rewrite, in JSON; or null. */
    public String slice;
}
