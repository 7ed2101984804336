package flinkcdc.query;

import flinkcdc.plan.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;

/** Flink SQL for a target that only Flink can reach. All but the last statement prepare for it. */
public final class Statements {
    private Map<String, String> config;
    private List<String> sql;

    /** Of a last statement that needs no job, such as DDL. */
    public List<List<Object>> rows() {
        TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(config));
        List<List<Object>> rows = new ArrayList<>();
        tables.executeSql(prepare(tables)).collect().forEachRemaining(row -> rows.add(cells(row)));
        return rows;
    }

    /**
     * Runs in the JobManager, and submits a SELECT, whose rows are then fetched a page at a time.
     */
    public static void main(String[] args) throws Exception {
        Statements statements = Json.read(args[0], Statements.class);
        Configuration config = Configuration.fromMap(statements.config);
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.getExecutionEnvironment(config);
        StreamTableEnvironment tables =
                StreamTableEnvironment.create(
                        flink, EnvironmentSettings.newInstance().withConfiguration(config).build());
        tables.toDataStream(tables.sqlQuery(statements.prepare(tables)))
                .transform("pages", Types.VOID, new Pager.Factory())
                .uid(Pager.UID)
                .setParallelism(1);
        flink.executeAsync();
    }

    static List<Object> cells(Row row) {
        return IntStream.range(0, row.getArity())
                .mapToObj(row::getField)
                .collect(Collectors.toList());
    }

    private String prepare(TableEnvironment tables) {
        sql.subList(0, sql.size() - 1).forEach(tables::executeSql);
        return sql.get(sql.size() - 1);
    }
}
