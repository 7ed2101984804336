package flinkcdc.engines.oracle;

import io.debezium.config.Configuration;
import io.debezium.connector.oracle.OracleConnection;
import io.debezium.connector.oracle.OracleConnector;
import io.debezium.connector.oracle.OracleConnectorConfig;
import io.debezium.connector.oracle.OracleDatabaseSchema;
import io.debezium.connector.oracle.OracleDefaultValueConverter;
import io.debezium.connector.oracle.OracleOffsetContext;
import io.debezium.connector.oracle.OraclePartition;
import io.debezium.connector.oracle.OracleStreamingChangeEventSourceMetrics;
import io.debezium.connector.oracle.OracleTaskContext;
import io.debezium.connector.oracle.OracleTopicSelector;
import io.debezium.connector.oracle.OracleValueConverters;
import io.debezium.connector.oracle.StreamingAdapter.TableNameCaseSensitivity;
import io.debezium.connector.oracle.logminer.LogMinerOracleOffsetContextLoader;
import io.debezium.connector.oracle.logminer.LogMinerStreamingChangeEventSource;
import io.debezium.connector.oracle.logminer.processor.LogMinerEventProcessor;
import io.debezium.jdbc.JdbcConfiguration;
import io.debezium.jdbc.JdbcConnection;
import io.debezium.pipeline.ErrorHandler;
import io.debezium.pipeline.source.spi.ChangeEventSource.ChangeEventSourceContext;
import io.debezium.relational.history.MemoryDatabaseHistory;
import io.debezium.util.Clock;
import io.debezium.util.SchemaNameAdjuster;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.concurrent.atomic.AtomicReference;

/**
 * The connector's loop, which finds the log files, follows their switches and starts LogMiner on
 * one range of SCNs after another. It is told of no table and no password.
 */
final class MiningSession {
    static final Configuration SETTINGS =
            Configuration.create()
                    .with("database.server.name", "flinkcdc")
                    .with("database.history", MemoryDatabaseHistory.class.getName())
                    // The other strategy writes the whole dictionary to the log at every switch.
                    .with("log.mining.strategy", "online_catalog")
                    .with("log.mining.sleep.time.min.ms", 50)
                    .with("log.mining.sleep.time.default.ms", 50)
                    .with("log.mining.sleep.time.increment.ms", 25)
                    .with("log.mining.sleep.time.max.ms", 1000)
                    .build();

    /** The loop's own formats would show a year before 1 as one after it. */
    private static final String SIGNED_YEARS =
            "ALTER SESSION SET NLS_CALENDAR = 'GREGORIAN'"
                    + " NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS'"
                    + " NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF'";

    private MiningSession() {}

    /** Mines what follows the SCN, for as long as the context is running. */
    static void run(Connection opened, long scn, Miner miner, ChangeEventSourceContext context) {
        OracleConnectorConfig config = new OracleConnectorConfig(SETTINGS);
        OracleConnection connection = readOnly(opened);
        OracleDatabaseSchema schema = schema(config, connection);
        AtomicReference<Throwable> failure = new AtomicReference<>();
        ErrorHandler errors =
                new ErrorHandler(OracleConnector.class, config, null) {
                    @Override
                    public void setProducerThrowable(Throwable thrown) {
                        failure.set(thrown);
                    }
                };
        OracleStreamingChangeEventSourceMetrics metrics =
                new OracleStreamingChangeEventSourceMetrics(
                        new OracleTaskContext(config, schema), null, null, config);
        OracleOffsetContext offset =
                new LogMinerOracleOffsetContextLoader(config)
                        .load(Collections.singletonMap("scn", Long.toString(scn)));

        new LogMinerStreamingChangeEventSource(
                config, connection, null, errors, Clock.system(), schema, SETTINGS, metrics) {
            @Override
            protected LogMinerEventProcessor createProcessor(
                    ChangeEventSourceContext running, OraclePartition all, OracleOffsetContext at) {
                try {
                    connection.executeWithoutCommitting(SIGNED_YEARS);
                } catch (SQLException e) {
                    throw new IllegalStateException(e.getMessage(), e);
                }
                return miner;
            }
        }.execute(context, new OraclePartition(config.getLogicalName()), offset);

        if (failure.get() == null || !context.isRunning()) {
            return;
        }
        String message = String.valueOf(failure.get().getMessage());
        if (message.contains("do not contain the offset scn")) {
            throw new IllegalStateException(
                    "Oracle's archived log does not hold the changes since SCN " + scn + ".");
        }
        throw new IllegalStateException(message, failure.get());
    }

    static OracleDatabaseSchema schema(OracleConnectorConfig config, OracleConnection connection) {
        OracleValueConverters values = new OracleValueConverters(config, connection);
        return new OracleDatabaseSchema(
                config,
                values,
                new OracleDefaultValueConverter(values, connection),
                SchemaNameAdjuster.create(),
                OracleTopicSelector.defaultSelector(config),
                TableNameCaseSensitivity.SENSITIVE);
    }

    /**
     * The loop would make a table of its own and update it each time round, to have the log written
     * out. The miner does not count on that, since it goes on only from what it has seen.
     */
    private static OracleConnection readOnly(Connection opened) {
        return new OracleConnection(JdbcConfiguration.empty(), null, false) {
            @Override
            public synchronized Connection connection(boolean executeOnConnect) {
                return opened;
            }

            @Override
            public boolean isTableExists(String flushTable) {
                return true;
            }

            @Override
            public long getRowCount(String flushTable) {
                return 1;
            }

            @Override
            public JdbcConnection execute(String... flushes) {
                return this;
            }
        };
    }
}
