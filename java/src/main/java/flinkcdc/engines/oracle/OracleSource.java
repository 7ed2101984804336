package flinkcdc.engines.oracle;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.log.Source;
import flinkcdc.plan.Endpoint;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.sql.PlainRows;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/**
 * Oracle, through LogMiner. A commit is visible from its own SCN on, so a copy waits for nothing.
 */
public final class OracleSource implements Source {
    private static final int INVALID_NUMBER = 1722;
    private static final PlainRows ROWS =
            new PlainRows(Values::tidy, error -> error == INVALID_NUMBER);

    private final Plan plan;
    private final Connections connections;
    private volatile boolean closed;

    public OracleSource(Plan plan, Connections connections) {
        this.plan = plan;
        this.connections = connections;
    }

    @Override
    public void follow(Progress from, Changes changes) throws SQLException {
        try (Connection connection = connections.open(container())) {
            Transactions transactions = new Transactions(plan, from, changes);
            Miner miner = new Miner(plan, pluggableName(), connection, transactions);
            changes.connected();
            MiningSession.run(connection, transactions.minedFrom(), miner, () -> !closed);
        } catch (SQLException e) {
            if (!closed) {
                throw e;
            }
        }
    }

    @Override
    public int compare(String position, String other) {
        return Long.compare(Position.parse(position).through, Position.parse(other).through);
    }

    @Override
    public void read(Connection connection, String query, TablePlan table, Rows rows)
            throws Exception {
        ROWS.read(connection, query, table, rows);
    }

    /** The only empty key is a blank CHAR's, and '' would be NULL. */
    @Override
    public String literal(String text) {
        if (text.chars().allMatch(Values::isPrintableAscii)) {
            return "'" + (text.isEmpty() ? " " : text.replace("'", "''")) + "'";
        }
        // A statement is sent in the database's character set, which an NCHAR may exceed.
        StringBuilder escaped = new StringBuilder();
        for (int at = 0; at < text.length(); at++) {
            char each = text.charAt(at);
            boolean isPlain = Values.isPrintableAscii(each) && each != '\\' && each != '\'';
            escaped.append(isPlain ? String.valueOf(each) : String.format("\\%04X", (int) each));
        }
        return "UNISTR('" + escaped + "')";
    }

    @Override
    public void close() {
        closed = true;
    }

    /** LogMiner does not run inside a pluggable database. */
    private Endpoint container() {
        Endpoint container = new Endpoint();
        container.driver = plan.source.driver;
        container.url = plan.source.log.get("url");
        container.user = plan.source.user;
        container.password = plan.source.password;
        return container;
    }

    /** Null if it is none. Its service may have another name. */
    private String pluggableName() throws SQLException {
        try (Connection connection = connections.open(plan.source)) {
            String query =
                    "SELECT SYS_CONTEXT('USERENV', 'CON_ID'), SYS_CONTEXT('USERENV', 'CON_NAME')"
                            + " FROM dual";
            List<String> row = Connections.rows(connection, query).get(0);
            return Integer.parseInt(row.get(0)) > 2 ? row.get(1) : null;
        }
    }
}
