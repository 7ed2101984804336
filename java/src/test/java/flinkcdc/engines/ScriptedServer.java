package flinkcdc.engines;

import flinkcdc.plan.Endpoint;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverPropertyInfo;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.logging.Logger;

/** Stands where a JDBC driver does, for an engine of which the tests have no server. */
public abstract class ScriptedServer {
    public static final String PASSWORD = "s3cret-of-the-source";
    private static final Map<String, ScriptedServer> BY_URL = new ConcurrentHashMap<>();

    /** All that it was sent. */
    public final List<String> statements = new ArrayList<>();

    protected abstract Result answer(String sql, List<Object> parameters) throws SQLException;

    public Endpoint endpoint() {
        Endpoint endpoint = new Endpoint();
        endpoint.driver = ScriptedDriver.class.getName();
        endpoint.url = UUID.randomUUID().toString();
        endpoint.user = "app";
        endpoint.password = PASSWORD;
        BY_URL.put(endpoint.url, this);
        return endpoint;
    }

    /** A query's. */
    public static final class Result {
        private final List<String> names;
        private final List<Object[]> rows = new ArrayList<>();

        public Result(String... names) {
            this.names = Arrays.asList(names);
        }

        public static Result of(Object... onlyRow) {
            return new Result().with(onlyRow);
        }

        public Result with(Object... row) {
            rows.add(row);
            return this;
        }

        private ResultSet open() {
            int[] at = {-1};
            return proxy(
                    ResultSet.class,
                    (self, method, arguments) -> {
                        switch (method.getName()) {
                            case "next":
                                return ++at[0] < rows.size();
                            case "close":
                                return null;
                            case "getMetaData":
                                return description();
                            default:
                                Object column = arguments[0];
                                int place =
                                        column instanceof String
                                                ? names.indexOf(column)
                                                : (Integer) column - 1;
                                return as(method.getReturnType(), rows.get(at[0])[place]);
                        }
                    });
        }

        private ResultSetMetaData description() {
            return proxy(
                    ResultSetMetaData.class,
                    (self, method, arguments) -> {
                        switch (method.getName()) {
                            case "getColumnCount":
                                return names.isEmpty() ? rows.get(0).length : names.size();
                            case "getColumnName":
                                return names.get((Integer) arguments[0] - 1);
                            default:
                                return Types.NVARCHAR;
                        }
                    });
        }

        private static Object as(Class<?> type, Object value) {
            if (type == int.class) {
                return ((Number) value).intValue();
            }
            if (type == long.class) {
                return ((Number) value).longValue();
            }
            return type == String.class && value != null ? value.toString() : value;
        }
    }

    private Connection connection() {
        return proxy(
                Connection.class,
                (self, method, arguments) -> {
                    switch (method.getName()) {
                        case "createStatement":
                            return statement(null);
                        case "prepareStatement":
                        case "prepareCall":
                            return statement((String) arguments[0]);
                        case "getCatalog":
                            return "shop";
                        default:
                            return method.getReturnType() == boolean.class ? false : null;
                    }
                });
    }

    private CallableStatement statement(String prepared) {
        Map<Integer, Object> parameters = new TreeMap<>();
        return proxy(
                CallableStatement.class,
                (self, method, arguments) -> {
                    if (method.getName().startsWith("execute")) {
                        String sql = prepared == null ? (String) arguments[0] : prepared;
                        statements.add(sql);
                        Result result = answer(sql, new ArrayList<>(parameters.values()));
                        return method.getName().equals("execute") ? false : result.open();
                    }
                    if (arguments != null && arguments.length == 2) {
                        parameters.put((Integer) arguments[0], arguments[1]);
                    }
                    return null;
                });
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        ClassLoader loader = ScriptedServer.class.getClassLoader();
        return type.cast(Proxy.newProxyInstance(loader, new Class<?>[] {type}, handler));
    }

    /** Finds a server by its URL. */
    public static final class ScriptedDriver implements Driver {
        @Override
        public Connection connect(String url, Properties properties) {
            return BY_URL.get(url).connection();
        }

        @Override
        public boolean acceptsURL(String url) {
            return BY_URL.containsKey(url);
        }

        @Override
        public DriverPropertyInfo[] getPropertyInfo(String url, Properties properties) {
            return new DriverPropertyInfo[0];
        }

        @Override
        public int getMajorVersion() {
            return 0;
        }

        @Override
        public int getMinorVersion() {
            return 0;
        }

        @Override
        public boolean jdbcCompliant() {
            return false;
        }

        @Override
        public Logger getParentLogger() {
            return Logger.getGlobal();
        }
    }
}
