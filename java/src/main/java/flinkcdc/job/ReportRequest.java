package flinkcdc.job;

import org.apache.flink.runtime.operators.coordination.CoordinationRequest;

/** Python writes this object's bytes itself, so its name and version must not change. */
public final class ReportRequest implements CoordinationRequest {
    private static final long serialVersionUID = 1L;
}
