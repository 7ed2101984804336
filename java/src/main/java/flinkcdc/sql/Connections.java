package flinkcdc.sql;

import flinkcdc.plan.Endpoint;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;

/** Opens a run's connections, and can cut them all from another thread, whatever they wait for. */
public final class Connections implements AutoCloseable {
    private static final int SILENCE_MILLIS = 45_000;

    private final List<Connection> opened = new ArrayList<>();
    private boolean closed;

    public Connection open(Endpoint endpoint) throws SQLException {
        return open(endpoint, new Properties());
    }

    /** For reads that the log waits for, which must not outlast a silent socket. */
    public Connection openBesideTheLog(Endpoint endpoint) throws SQLException {
        Connection connection = open(endpoint);
        connection.setNetworkTimeout(Runnable::run, SILENCE_MILLIS);
        return connection;
    }

    /** With the driver's timeouts replaced by those of a URL's query. */
    public Connection openImpatient(Endpoint endpoint, String timeouts) throws SQLException {
        return open(endpoint, endpoint.url + "&" + timeouts, new Properties());
    }

    public Connection open(Endpoint endpoint, Properties properties) throws SQLException {
        return open(endpoint, endpoint.url, properties);
    }

    private Connection open(Endpoint endpoint, String url, Properties properties)
            throws SQLException {
        properties.setProperty("user", endpoint.user);
        properties.setProperty("password", endpoint.password);
        Connection connection = driver(endpoint).connect(url, properties);
        keep(connection);
        for (String statement : endpoint.session) {
            execute(connection, statement);
        }
        return connection;
    }

    @Override
    public synchronized void close() {
        closed = true;
        for (Connection connection : opened) {
            try {
                connection.abort(Runnable::run);
            } catch (SQLException ignored) {
                // It is closed already.
            }
        }
    }

    /** Says how many rows it has changed. */
    public static long update(Connection connection, String sql) throws SQLException {
        try (Statement statement = plainStatement(connection)) {
            return statement.executeUpdate(sql);
        }
    }

    public static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = plainStatement(connection)) {
            statement.execute(sql);
        }
    }

    /** A small result, as text. */
    public static List<List<String>> rows(Connection connection, String sql) throws SQLException {
        try (Statement statement = plainStatement(connection);
                ResultSet result = statement.executeQuery(sql)) {
            List<List<String>> rows = new ArrayList<>();
            int width = result.getMetaData().getColumnCount();
            while (result.next()) {
                List<String> row = new ArrayList<>();
                for (int at = 1; at <= width; at++) {
                    row.add(result.getString(at));
                }
                rows.add(row);
            }
            return rows;
        }
    }

    /** One that leaves the braces in its SQL alone. */
    public static Statement plainStatement(Connection connection) throws SQLException {
        Statement statement = connection.createStatement();
        statement.setEscapeProcessing(false);
        return statement;
    }

    private synchronized void keep(Connection connection) throws SQLException {
        if (closed) {
            connection.close();
            throw new SQLException("The job is ending.");
        }
        for (int at = opened.size() - 1; at >= 0; at--) {
            if (opened.get(at).isClosed()) {
                opened.remove(at);
            }
        }
        opened.add(connection);
    }

    private static Driver driver(Endpoint endpoint) throws SQLException {
        try {
            return Class.forName(endpoint.driver)
                    .asSubclass(Driver.class)
                    .getConstructor()
                    .newInstance();
        } catch (ReflectiveOperationException e) {
            throw new SQLException(
                    "The TaskManager's lib/ lacks the driver " + endpoint.driver + ".");
        }
    }
}
