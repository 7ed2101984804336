package flinkcdc.engines.mysql;

import flinkcdc.log.Progress;
import flinkcdc.plan.Json;
import io.debezium.relational.history.TableChanges;
import java.io.IOException;
import java.util.List;
import org.apache.flink.cdc.connectors.mysql.source.split.FinishedSnapshotSplitInfo;
import org.apache.flink.cdc.connectors.mysql.source.split.MySqlBinlogSplit;
import org.apache.flink.cdc.connectors.mysql.source.split.MySqlSplit;
import org.apache.flink.cdc.connectors.mysql.source.split.MySqlSplitSerializer;
import org.apache.flink.core.io.SimpleVersionedSerialization;

/** Reads the state of the stock `mysql-cdc` reader. */
final class EarlierSplits {
    private EarlierSplits() {}

    /** Null if it had not begun to read the log. */
    static Progress progress(List<byte[]> splits) throws IOException {
        for (byte[] bytes : splits) {
            MySqlSplit split =
                    SimpleVersionedSerialization.readVersionAndDeSerialize(
                            MySqlSplitSerializer.INSTANCE, bytes);
            if (split.isBinlogSplit()) {
                return progress(split.asBinlogSplit());
            }
        }
        return null;
    }

    private static Progress progress(MySqlBinlogSplit log) {
        Progress progress = new Progress();
        // That is where its last transaction begins, which is harmless to apply again.
        progress.position =
                new BinlogPosition(
                                log.getStartingOffset().getFilename(),
                                log.getStartingOffset().getPosition())
                        .toString();
        // The reader hears of a table's chunks only once all are copied.
        for (FinishedSnapshotSplitInfo chunk : log.getFinishedSnapshotSplitInfos()) {
            if (!progress.tables.containsKey(chunk.getTableId().table())) {
                Progress.Table table = new Progress.Table();
                TableChanges.TableChange schema = log.getTableSchemas().get(chunk.getTableId());
                table.copied = true;
                table.layout = schema == null ? null : Json.write(Ddl.layoutOf(schema.getTable()));
                progress.tables.put(chunk.getTableId().table(), table);
            }
        }
        return progress;
    }
}
