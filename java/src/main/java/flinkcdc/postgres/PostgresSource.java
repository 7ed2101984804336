package flinkcdc.postgres;

import java.lang.reflect.Field;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.cdc.connectors.base.config.SourceConfig;
import org.apache.flink.cdc.connectors.base.source.IncrementalSource;
import org.apache.flink.cdc.connectors.base.source.meta.split.SourceRecords;
import org.apache.flink.cdc.connectors.base.source.meta.split.SourceSplitState;
import org.apache.flink.cdc.connectors.base.source.metrics.SourceReaderMetrics;
import org.apache.flink.cdc.connectors.postgres.source.PostgresSourceBuilder.PostgresIncrementalSource;
import org.apache.flink.cdc.connectors.postgres.source.config.PostgresSourceConfigFactory;
import org.apache.flink.cdc.connectors.postgres.source.offset.PostgresOffsetFactory;
import org.apache.flink.cdc.debezium.DebeziumDeserializationSchema;
import org.apache.flink.connector.base.source.reader.RecordEmitter;
import org.apache.flink.table.data.RowData;

/** Flink CDC's incremental source, and its state, with our {@link Dialect} and {@link Emitter}. */
@SuppressWarnings("unchecked") // Its reader has raw types.
final class PostgresSource extends PostgresIncrementalSource<RowData> {
    private static final long serialVersionUID = 1L;

    private PostgresSource(
            PostgresSourceConfigFactory config, DebeziumDeserializationSchema<RowData> rows) {
        super(config, rows, new PostgresOffsetFactory(), new Dialect(config.create(0)));
    }

    /** Takes what the stock connector made of a table's options, for which it has no getters. */
    static PostgresSource like(Source<RowData, ?, ?> stock) {
        return new PostgresSource(
                (PostgresSourceConfigFactory) field(stock, "configFactory"),
                (DebeziumDeserializationSchema<RowData>) field(stock, "deserializationSchema"));
    }

    @Override
    protected RecordEmitter<SourceRecords, RowData, SourceSplitState> createRecordEmitter(
            SourceConfig config, SourceReaderMetrics metrics) {
        return new Emitter<>(
                deserializationSchema, metrics, config.isIncludeSchemaChanges(), offsetFactory);
    }

    private static Object field(Object source, String name) {
        try {
            Field field = IncrementalSource.class.getDeclaredField(name);
            field.setAccessible(true);
            return field.get(source);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(
                    "The cluster's postgres-cdc connector is not release 3.5: " + e);
        }
    }
}
