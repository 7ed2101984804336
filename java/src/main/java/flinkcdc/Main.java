package flinkcdc;

import flinkcdc.postgres.PostgresModule;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableEnvironment;

/** Runs in the JobManager, and submits the {@link Script} that is its one argument. */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        if (args.length != 1) {
            throw new IllegalArgumentException("Give one argument: a script in JSON.");
        }
        Script script = Script.parse(args[0]);
        TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(script.config));
        tables.loadModule("flinkcdc", new PostgresModule());
        for (Script.Step step : script.setup) {
            step.set.forEach(tables.getConfig()::set);
            step.reset.forEach(tables.getConfig().getConfiguration()::removeKey);
            if (step.sql != null) {
                tables.executeSql(step.sql);
            }
        }
        StatementSet job = tables.createStatementSet();
        script.inserts.forEach(job::addInsertSql);
        job.execute();
    }
}
