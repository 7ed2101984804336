package flinkcdc.engines.mssql;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.sql.PlainRows;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * SQL Server. A position is an LSN in twenty hexadecimal digits: every commit up to it is applied.
 */
public final class SqlServerSource implements Source {
    private static final long POLL_MILLIS = 250;
    private static final List<Integer> FAILED_CONVERSIONS = Arrays.asList(220, 232, 244, 245, 248);
    private static final PlainRows ROWS =
            new PlainRows((column, text) -> text, FAILED_CONVERSIONS::contains);

    private final Plan plan;
    private final Connections connections;
    private final CountDownLatch closed = new CountDownLatch(1);

    public SqlServerSource(Plan plan, Connections connections) {
        this.plan = plan;
        this.connections = connections;
    }

    @Override
    public void follow(Progress from, Changes changes) throws SQLException, InterruptedException {
        try (Connection connection = connections.open(plan.source)) {
            ChangeTables tables = new ChangeTables(plan, connection, from, changes);
            boolean moved = true;
            while (!closed.await(moved ? 0 : POLL_MILLIS, TimeUnit.MILLISECONDS)) {
                moved = tables.readOn();
                changes.connected();
            }
        } catch (SQLException e) {
            if (closed.getCount() > 0) {
                throw e;
            }
        }
    }

    @Override
    public int compare(String position, String other) {
        return position.compareTo(other);
    }

    /**
     * A commit is captured once it is logged, which may be before a snapshot shows it. Its locks
     * last until then, so the copy heeds them even where the database reads from snapshots.
     */
    @Override
    public void read(Connection connection, String query, TablePlan table, Rows rows)
            throws Exception {
        String from = " FROM " + table.relation;
        int end = query.indexOf(from) + from.length();
        String locking = query.substring(0, end) + " WITH (READCOMMITTEDLOCK)";
        ROWS.read(connection, locking + query.substring(end), table, rows);
    }

    @Override
    public String literal(String text) {
        if (text.chars().noneMatch(each -> each < ' ')) {
            return "N'" + text.replace("'", "''") + "'";
        }
        // Inside quotes, a backslash and a line break after it are dropped.
        StringBuilder hex = new StringBuilder("CAST(0x");
        text.chars().forEach(each -> hex.append(String.format("%02x%02x", each & 255, each >> 8)));
        return hex + " AS NVARCHAR(4000))";
    }

    @Override
    public void close() {
        closed.countDown();
    }
}
