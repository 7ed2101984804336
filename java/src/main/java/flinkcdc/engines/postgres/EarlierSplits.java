package flinkcdc.engines.postgres;

import flinkcdc.log.Progress;
import java.io.IOException;
import java.util.List;
import org.apache.flink.cdc.connectors.base.source.meta.offset.OffsetFactory;
import org.apache.flink.cdc.connectors.base.source.meta.split.FinishedSnapshotSplitInfo;
import org.apache.flink.cdc.connectors.base.source.meta.split.SourceSplitBase;
import org.apache.flink.cdc.connectors.base.source.meta.split.SourceSplitSerializer;
import org.apache.flink.cdc.connectors.postgres.source.offset.PostgresOffsetFactory;
import org.apache.flink.core.io.SimpleVersionedSerialization;

/** Reads the state of the stock `postgres-cdc` reader. */
final class EarlierSplits {
    private EarlierSplits() {}

    /** Null if it had not begun to read the log. */
    static Progress progress(List<byte[]> splits) throws IOException {
        SourceSplitSerializer serializer =
                new SourceSplitSerializer() {
                    @Override
                    public OffsetFactory getOffsetFactory() {
                        return new PostgresOffsetFactory();
                    }
                };
        for (byte[] bytes : splits) {
            SourceSplitBase split =
                    SimpleVersionedSerialization.readVersionAndDeSerialize(serializer, bytes);
            if (split.isStreamSplit()) {
                Progress progress = new Progress();
                // Its own position can lie inside a transaction. The slot's never lies past it.
                progress.position = PostgresSource.AT_THE_SLOT;
                for (FinishedSnapshotSplitInfo chunk :
                        split.asStreamSplit().getFinishedSnapshotSplitInfos()) {
                    Progress.Table table = new Progress.Table();
                    table.copied = true;
                    progress.tables.put(chunk.getTableId().table(), table);
                }
                return progress;
            }
        }
        return null;
    }
}
