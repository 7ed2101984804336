package flinkcdc.engines.oracle;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import flinkcdc.engines.ScriptedServer;
import flinkcdc.engines.Transcript;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import io.debezium.connector.oracle.OracleConnectorConfig;
import io.debezium.connector.oracle.OracleDatabaseSchema;
import io.debezium.connector.oracle.OracleOffsetContext;
import io.debezium.connector.oracle.OraclePartition;
import io.debezium.connector.oracle.logminer.LogMinerChangeRecordEmitter;
import io.debezium.connector.oracle.logminer.LogMinerOracleOffsetContextLoader;
import io.debezium.connector.oracle.logminer.events.EventType;
import io.debezium.connector.oracle.logminer.parser.LogMinerDmlEntry;
import io.debezium.connector.oracle.logminer.parser.LogMinerDmlParser;
import io.debezium.data.VariableScaleDecimal;
import io.debezium.relational.Table;
import io.debezium.relational.TableId;
import io.debezium.util.Clock;
import io.debezium.util.HexConverter;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.flink.cdc.connectors.shaded.org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Each case is a type, its kind, LogMiner's SQL for a value, the copier's text for it, and its
 * cell. The same statement also goes through the connector's parsers, converters and emitter.
 */
class ValuesTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            quoteCharacter = '~',
            value = {
                "NUMBER(9,0); integer; '-999999999'; -999999999; -999999999",
                "NUMBER(18,0); integer; '100'; 100; 100",
                "NUMBER(38,0); decimal; '99999999999999999999999999999999999999';"
                        + " 99999999999999999999999999999999999999;"
                        + " 99999999999999999999999999999999999999",
                "NUMBER(12,2); decimal; '-.5'; -0.5; -0.5",
                "NUMBER(12,2); decimal; '0'; 0; 0",
                "NUMBER(5,-2); decimal; '1200'; 1200; 1200",
                "NUMBER; decimal; '1.2500000000E-07'; 0.000000125; 0.000000125",
                "FLOAT(126); decimal; '3.33'; 3.33; 3.33",
                "BINARY_FLOAT; float; '1.10000002E+000'; 1.1000000238418579E+00; 1.100000023841858",
                "BINARY_DOUBLE; double; '2.2200000000000002E+000'; 2.2200000000000002E+00; 2.22",
                "DATE; datetime; TO_DATE('2026-03-29 02:30:00', 'YYYY-MM-DD HH24:MI:SS');"
                        + " 2026-03-29 02:30:00; 2026-03-29 02:30:00",
                "DATE; datetime; TO_DATE('0001-01-01 00:00:00', 'YYYY-MM-DD HH24:MI:SS');"
                        + " 0001-01-01 00:00:00; 0001-01-01 00:00:00",
                "TIMESTAMP(0); datetime; TO_TIMESTAMP('2020-02-01 00:00:10.');"
                        + " 2020-02-01 00:00:10; 2020-02-01 00:00:10",
                "TIMESTAMP(6); datetime; TO_TIMESTAMP('1969-12-31 23:59:59.007890');"
                        + " 1969-12-31 23:59:59.00789; 1969-12-31 23:59:59.00789",
                "TIMESTAMP(7); text; TO_TIMESTAMP('2020-02-01 00:00:00.1234567');"
                        + " 2020-02-01 00:00:00.123456700; 2020-02-01 00:00:00.123456700",
                "CHAR(2); char; 'ab'; ab; ab",
                "NCHAR(2); char; UNISTR('\\0412\\044B'); Вы; Вы",
                "VARCHAR2(40); text; 'a'', b) and \\0041 || é'; a', b) and \\0041 || é;"
                        + " a', b) and \\0041 || é",
                "VARCHAR2(4); text; 'NULL'; NULL; NULL",
                "VARCHAR2(4); text; NULL; ; ",
                "NVARCHAR2(9); text; UNISTR('\\D83D') || UNISTR('\\DE00\\005C'); 😀\\; 😀\\",
            })
    void theLogTheCopierAndTheConnectorAgree(
            String type, String kind, String sql, String copied, String cell) throws Exception {
        assertEquals(asList(cell, cell), fromLogAndCopier(kind, sql, copied));
        assertEquals(cell, fromConnector(type, kind, sql));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            quoteCharacter = '~',
            value = {
                "TIMESTAMP(9); text; TO_TIMESTAMP('9999-12-31 23:59:59.999999999');"
                        + " 9999-12-31 23:59:59.999999999; 9999-12-31 23:59:59.999999999",
                "DATE; datetime; TO_DATE('-0044-03-15 00:00:00', 'SYYYY-MM-DD HH24:MI:SS');"
                        + " -0044-03-15 00:00:00; -0044-03-15 00:00:00",
                "DATE; datetime; TO_DATE(' 1500-02-29 00:00:00', 'SYYYY-MM-DD HH24:MI:SS');"
                        + " 1500-02-29 00:00:00; 1500-02-29 00:00:00",
                "RAW(4); bytes; HEXTORAW('00ff80c3'); 00ff80c3; 00ff80c3",
                "BINARY_FLOAT; float; '-Inf'; -Infinity; -Infinity",
                "BINARY_DOUBLE; double; 'Nan'; NaN; NaN",
                "VARCHAR2(20); text; 'UNISTR(''\\0041'')'; UNISTR('\\0041'); UNISTR('\\0041')",
                "VARCHAR2(20); text; 'EMPTY_CLOB()'; EMPTY_CLOB(); EMPTY_CLOB()",
                "NVARCHAR2(9); text; UNISTR('\\4E2D||''\\\\'); 中||'\\; 中||'\\",
            })
    void whatTheConnectorWouldChangeIsKept(
            String type, String kind, String sql, String copied, String cell) throws Exception {
        assertEquals(asList(cell, cell), fromLogAndCopier(kind, sql, copied));
        assertNotEquals(cell, fromConnector(type, kind, sql));
    }

    private static String insert(String sql) {
        return "insert into \"APP\".\"T\"(\"ID\",\"V\") values ('1'," + sql + ");";
    }

    private static List<String> fromLogAndCopier(String kind, String sql, String copied)
            throws Exception {
        Plan plan = new Plan();
        TablePlan table = Transcript.table(plan, "T", "ID integer", "V " + kind);
        Transcript logged = new Transcript();
        String where = " where \"ID\" = '1' and \"V\" = " + sql + ";";
        String update = "update \"APP\".\"T\" set ";
        Change.of(table, "", EventType.INSERT, insert(sql)).passTo(logged, 1);
        Change.of(table, "", EventType.UPDATE, update + "\"V\" = " + sql + where).passTo(logged, 1);
        Change.of(table, "", EventType.UPDATE, update + "\"ID\" = '1'" + where).passTo(logged, 1);
        String cell = logged.rows.get(0).get(1);
        assertEquals(Collections.nCopies(3, asList("1", cell)), logged.rows);

        Object fetched = kind.equals("bytes") ? HexConverter.convertFromHex(copied) : copied;
        ScriptedServer server =
                new ScriptedServer() {
                    @Override
                    protected Result answer(String query, List<Object> parameters) {
                        return Result.of("1", fetched);
                    }
                };
        List<String> cells = new ArrayList<>(Collections.singleton(cell));
        new OracleSource(plan, null)
                .read(
                        new Connections().open(server.endpoint()),
                        "SELECT",
                        table,
                        row -> cells.add(Transcript.cells(table, row).get(1)));
        return cells;
    }

    @SuppressWarnings("unchecked") // The emitter extends a raw type.
    private static String fromConnector(String type, String kind, String sql) throws Exception {
        OracleConnectorConfig config = new OracleConnectorConfig(MiningSession.SETTINGS);
        OracleDatabaseSchema schema = MiningSession.schema(config, null);
        schema.getDdlParser().setCurrentDatabase("SHOP");
        schema.getDdlParser().setCurrentSchema("APP");
        schema.getDdlParser()
                .parse("CREATE TABLE T (ID NUMBER(9,0), V " + type + ");", schema.getTables());
        Table table = schema.getTables().forTable(new TableId("SHOP", "APP", "T"));
        schema.refresh(table);
        OracleOffsetContext offset =
                new LogMinerOracleOffsetContextLoader(config)
                        .load(Collections.singletonMap("scn", "1"));
        offset.event(table.id(), Instant.EPOCH);
        LogMinerDmlEntry entry = new LogMinerDmlParser().parse(insert(sql), table);
        List<Struct> rows = new ArrayList<>();
        new LogMinerChangeRecordEmitter(
                        config,
                        new OraclePartition("shop"),
                        offset,
                        EventType.INSERT,
                        entry.getOldValues(),
                        entry.getNewValues(),
                        table,
                        schema,
                        Clock.system(),
                        "row")
                .emitChangeRecords(
                        schema.schemaFor(table.id()),
                        (partition, of, operation, key, value, at, headers) ->
                                rows.add(value.getStruct("after")));
        return spelled(rows.get(0), kind);
    }

    private static String spelled(Struct row, String kind) {
        Object value = row.get("V");
        String logical = String.valueOf(row.schema().field("V").schema().name());
        if (value instanceof Struct) {
            value = VariableScaleDecimal.toLogical((Struct) value).getDecimalValue().get();
        }
        if (value instanceof BigDecimal) {
            return ((BigDecimal) value).stripTrailingZeros().toPlainString();
        } else if (value instanceof Float) {
            return Double.toString((Float) value);
        } else if (value != null && logical.endsWith("Timestamp")) {
            ChronoUnit unit = logical.contains("Micro") ? ChronoUnit.MICROS : ChronoUnit.MILLIS;
            String moment =
                    DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSSSSS")
                            .withZone(ZoneOffset.UTC)
                            .format(
                                    Instant.EPOCH.plus(
                                            (Long) value,
                                            logical.contains("Nano") ? ChronoUnit.NANOS : unit));
            return kind.equals("text") ? moment : moment.replaceFirst("\\.?0*$", "");
        }
        return value == null ? null : value.toString();
    }
}
