package flinkcdc.engines.mysql;

import flinkcdc.log.Reader;
import flinkcdc.plan.TablePlan;
import java.sql.Connection;

/** Reads MySQL's rows. It needs the driver, and no connector. */
public class MySqlReader implements Reader {
    @Override
    public void read(Connection connection, String query, TablePlan table, Rows rows)
            throws Exception {
        MySqlSql.read(connection, query, table.columns.size(), rows);
    }

    @Override
    public String literal(String text) {
        return MySqlSql.literal(text);
    }

    @Override
    public String oneRowAfter(long skipped) {
        return "LIMIT 1 OFFSET " + skipped;
    }
}
