package flinkcdc.engines.postgres;

import flinkcdc.log.Reader;
import flinkcdc.plan.TablePlan;
import java.sql.Connection;
import java.util.List;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/** Reads PostgreSQL's rows. */
public class PostgresReader implements Reader {
    @Override
    public void read(Connection connection, String query, TablePlan table, Rows rows)
            throws Exception {
        CopyOut copy =
                connection
                        .unwrap(PGConnection.class)
                        .getCopyAPI()
                        .copyOut("COPY (" + query + ") TO STDOUT");
        for (byte[] line = copy.readFromCopy(); line != null; line = copy.readFromCopy()) {
            rows.accept(Cells.row(table, line));
        }
    }

    @Override
    public String literal(String text) {
        return "'" + text.replace("'", "''") + "'";
    }

    /** Only this form starts an index scan at the place. */
    @Override
    public String beyond(List<String> columns, List<String> values, String operator) {
        return "("
                + String.join(", ", columns)
                + ") "
                + operator
                + " ("
                + String.join(", ", values)
                + ")";
    }
}
