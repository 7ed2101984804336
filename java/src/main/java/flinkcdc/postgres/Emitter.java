package flinkcdc.postgres;

import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.cdc.connectors.base.source.meta.offset.Offset;
import org.apache.flink.cdc.connectors.base.source.meta.offset.OffsetFactory;
import org.apache.flink.cdc.connectors.base.source.meta.split.SourceSplitState;
import org.apache.flink.cdc.connectors.base.source.metrics.SourceReaderMetrics;
import org.apache.flink.cdc.connectors.base.source.reader.IncrementalSourceRecordEmitter;
import org.apache.flink.cdc.connectors.base.utils.SourceRecordUtils;
import org.apache.flink.cdc.connectors.shaded.org.apache.kafka.connect.source.SourceRecord;
import org.apache.flink.cdc.debezium.DebeziumDeserializationSchema;

/** Passes on each change of the log once, since an aggregate would count a repeated one twice. */
final class Emitter<T> extends IncrementalSourceRecordEmitter<T> {
    private SourceSplitState log;
    private Progress progress;

    Emitter(
            DebeziumDeserializationSchema<T> rows,
            SourceReaderMetrics metrics,
            boolean includeSchemaChanges,
            OffsetFactory offsets) {
        super(rows, metrics, includeSchemaChanges, offsets);
    }

    @Override
    protected void processElement(
            SourceRecord record, SourceOutput<T> output, SourceSplitState split) throws Exception {
        if (!split.isStreamSplitState() || isNew(record, split)) {
            super.processElement(record, output, split);
        }
    }

    /** Called for the log's records only, to put their offset into the state. */
    @Override
    public Offset getOffsetPosition(SourceRecord record) {
        Offset offset = super.getOffsetPosition(record);
        progress.complete(offset.getOffset());
        return offset;
    }

    private boolean isNew(SourceRecord record, SourceSplitState split) {
        if (split != log) {
            log = split;
            progress = new Progress(split.asStreamSplitState().getStartingOffset().getOffset());
        }
        boolean isChange = SourceRecordUtils.isDataChangeRecord(record);
        boolean hasPosition = isChange || SourceRecordUtils.isHeartbeatEvent(record);
        return !hasPosition || progress.advance(record.sourceOffset(), isChange);
    }
}
