package flinkcdc.postgres;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresOffsetContext;
import io.debezium.connector.postgresql.SourceInfo;
import io.debezium.connector.postgresql.connection.PostgresConnection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.cdc.connectors.base.config.JdbcSourceConfig;
import org.apache.flink.cdc.connectors.base.source.meta.offset.Offset;
import org.apache.flink.cdc.connectors.base.source.meta.split.SourceSplitBase;
import org.apache.flink.cdc.connectors.postgres.source.PostgresDialect;
import org.apache.flink.cdc.connectors.postgres.source.fetch.PostgresSourceFetchTaskContext;
import org.apache.flink.cdc.connectors.postgres.source.offset.PostgresOffset;
import org.apache.flink.cdc.connectors.shaded.org.apache.kafka.connect.source.SourceRecord;

/** Sets Debezium up for a chunk, or for the log, of which it is to skip nothing. */
final class FetchContext extends PostgresSourceFetchTaskContext {
    private PostgresConnection firstConnection;
    private PostgresOffsetContext logOffset;
    private long start;

    FetchContext(JdbcSourceConfig config, PostgresDialect dialect) {
        super(config, dialect);
        setDbzConnectorConfig(
                new PostgresConnectorConfig(new UnprintedConfig(config.getDbzProperties())));
    }

    @Override
    public void configure(SourceSplitBase split) {
        // Each split opens another.
        closeIfOpen(getConnection());
        super.configure(split);
        if (firstConnection == null) {
            firstConnection = getConnection();
        }
        logOffset = null;
        if (split.isStreamSplit()) {
            start = Progress.resumeLsn(split.asStreamSplit().getStartingOffset().getOffset());
            // Told of a last commit, Debezium drops whatever starts at the stored position.
            Map<String, Object> offset = new HashMap<>();
            offset.put(SourceInfo.LSN_KEY, start);
            offset.put(SourceInfo.TIMESTAMP_USEC_KEY, 0L);
            logOffset = new PostgresOffsetContext.Loader(getDbzConnectorConfig()).load(offset);
        }
    }

    @Override
    public PostgresOffsetContext getOffsetContext() {
        return logOffset == null ? super.getOffsetContext() : logOffset;
    }

    /**
     * Flink CDC drops a change unless this is past its chunk's watermark. What counts is the
     * commit, which is past the change, past the commit before it, and past where the stream began.
     */
    @Override
    public Offset getStreamOffset(SourceRecord record) {
        long earliestCommit = Math.max(start, Progress.resumeLsn(record.sourceOffset())) + 1;
        return PostgresOffset.of(Collections.singletonMap(SourceInfo.LSN_KEY, earliestCommit));
    }

    @Override
    public void close() throws Exception {
        super.close();
        // The replication connection keeps this one, and opens it again when it needs to.
        closeIfOpen(firstConnection);
    }

    private static void closeIfOpen(PostgresConnection connection) {
        if (connection != null) {
            connection.close();
        }
    }
}
