package flinkcdc.postgres;

import java.util.List;
import java.util.Map;
import org.apache.flink.cdc.connectors.postgres.table.PostgreSQLTableSource;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.abilities.SupportsReadingMetadata;
import org.apache.flink.table.types.DataType;

/** The stock connector's table, with our source in place of its incremental one. */
final class PostgresTable implements ScanTableSource, SupportsReadingMetadata {
    private final PostgreSQLTableSource stock;

    PostgresTable(DynamicTableSource stock) {
        this.stock = (PostgreSQLTableSource) stock;
    }

    @Override
    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
        ScanRuntimeProvider provider = stock.getScanRuntimeProvider(context);
        if (provider instanceof SourceProvider) {
            return SourceProvider.of(
                    PostgresSource.like(((SourceProvider) provider).createSource()));
        }
        return provider;
    }

    @Override
    public ChangelogMode getChangelogMode() {
        return stock.getChangelogMode();
    }

    @Override
    public Map<String, DataType> listReadableMetadata() {
        return stock.listReadableMetadata();
    }

    @Override
    public void applyReadableMetadata(List<String> keys, DataType producedType) {
        stock.applyReadableMetadata(keys, producedType);
    }

    @Override
    public DynamicTableSource copy() {
        return new PostgresTable(stock.copy());
    }

    @Override
    public String asSummaryString() {
        return stock.asSummaryString();
    }
}
