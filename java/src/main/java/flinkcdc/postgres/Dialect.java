package flinkcdc.postgres;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresObjectUtils;
import io.debezium.connector.postgresql.Utils;
import io.debezium.connector.postgresql.connection.PostgresConnection;
import io.debezium.jdbc.JdbcConnection;
import org.apache.flink.cdc.connectors.base.config.JdbcSourceConfig;
import org.apache.flink.cdc.connectors.base.source.meta.offset.Offset;
import org.apache.flink.cdc.connectors.base.source.reader.external.JdbcSourceFetchTaskContext;
import org.apache.flink.cdc.connectors.postgres.source.PostgresDialect;
import org.apache.flink.cdc.connectors.postgres.source.config.PostgresSourceConfig;

/**
 * Connects without a pool. Flink CDC's pools ignore the TLS options, are shared by all jobs that
 * read one database whatever their user, and stay open in a TaskManager after the job's end.
 */
final class Dialect extends PostgresDialect {
    private static final long serialVersionUID = 1L;
    private static final String APPLICATION = "flinkcdc";

    Dialect(PostgresSourceConfig config) {
        super(config);
    }

    @Override
    public JdbcConnection openJdbcConnection(JdbcSourceConfig config) {
        PostgresConnectorConfig debezium = ((PostgresSourceConfig) config).getDbzConnectorConfig();
        return new PostgresConnection(
                debezium.getJdbcConfig(),
                PostgresObjectUtils.newPostgresValueConverterBuilder(debezium),
                APPLICATION);
    }

    /** Each chunk asks for this, so its connection does not load the server's types. */
    @Override
    public Offset displayCurrentOffset(JdbcSourceConfig config) {
        try (PostgresConnection connection =
                new PostgresConnection(
                        config.getDbzConnectorConfig().getJdbcConfig(), APPLICATION)) {
            return Utils.currentOffset(connection);
        }
    }

    @Override
    public JdbcSourceFetchTaskContext createFetchTaskContext(JdbcSourceConfig config) {
        return new FetchContext(config, this);
    }

    /** The stock dialect would close the pools of every job in the process. */
    @Override
    public void close() {}
}
