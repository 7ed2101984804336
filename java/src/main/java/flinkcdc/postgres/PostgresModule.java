package flinkcdc.postgres;

import java.util.Collections;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.module.Module;

/**
 * Has `postgres-cdc` tables read by {@link PostgresSource}. Flink asks a module's factory for every
 * table, so the SQL, and with it the graph that savepoints fit, stays that of the stock connector.
 */
public final class PostgresModule implements Module, DynamicTableSourceFactory {
    private static final String CONNECTOR = "postgres-cdc";

    @Override
    public Optional<DynamicTableSourceFactory> getTableSourceFactory() {
        return Optional.of(this);
    }

    @Override
    public DynamicTableSource createDynamicTableSource(Context context) {
        DynamicTableSource stock =
                FactoryUtil.createDynamicTableSource(
                        null,
                        context.getObjectIdentifier(),
                        context.getCatalogTable(),
                        context.getEnrichmentOptions(),
                        context.getConfiguration(),
                        context.getClassLoader(),
                        context.isTemporary());
        // By its name, since a cluster need not have the connector's classes.
        String connector = context.getCatalogTable().getOptions().get(FactoryUtil.CONNECTOR.key());
        return CONNECTOR.equals(connector) ? new PostgresTable(stock) : stock;
    }

    @Override
    public String factoryIdentifier() {
        return CONNECTOR;
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Collections.emptySet();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Collections.emptySet();
    }
}
