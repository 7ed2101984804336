package flinkcdc.job;

import flinkcdc.engines.mssql.SqlServerSource;
import flinkcdc.engines.mysql.MySqlReader;
import flinkcdc.engines.mysql.MySqlSource;
import flinkcdc.engines.mysql.MySqlTarget;
import flinkcdc.engines.oracle.OracleSource;
import flinkcdc.engines.postgres.PostgresReader;
import flinkcdc.engines.postgres.PostgresSource;
import flinkcdc.engines.postgres.PostgresTarget;
import flinkcdc.log.Reader;
import flinkcdc.log.Source;
import flinkcdc.plan.Endpoint;
import flinkcdc.plan.Plan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Dialect;

/**
 * Picks an engine's classes, and loads them only then: a cluster need not have the others' jars.
 */
final class Engines {
    private Engines() {}

    static Source source(Plan plan, Connections connections) {
        switch (plan.source.engine) {
            case "mysql":
                return new MySqlSource(plan, connections);
            case "postgres":
                return new PostgresSource(plan, connections);
            case "mssql":
                return new SqlServerSource(plan, connections);
            case "oracle":
                return new OracleSource(plan, connections);
            default:
                throw new IllegalArgumentException("No mirror reads " + plan.source.engine + ".");
        }
    }

    static Reader targetReader(Plan plan) {
        switch (plan.target.engine) {
            case "mysql":
                return new MySqlReader();
            case "postgres":
                return new PostgresReader();
            default:
                throw new IllegalArgumentException("No mirror writes " + plan.target.engine + ".");
        }
    }

    static Dialect target(Plan plan) {
        return dialect(plan.target);
    }

    static Dialect dialect(Endpoint database) {
        switch (database.engine) {
            case "mysql":
                return new MySqlTarget();
            case "postgres":
                return new PostgresTarget();
            default:
                throw new IllegalArgumentException("No mirror writes " + database.engine + ".");
        }
    }
}
