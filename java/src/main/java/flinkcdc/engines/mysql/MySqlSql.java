package flinkcdc.engines.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.log.Reader;
import flinkcdc.sql.Connections;
import flinkcdc.sql.Sql;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Literals that mean the same in every SQL mode and character set of a session. */
final class MySqlSql {
    /**
     * MariaDB has no UUID, and runs only the comments that are meant for it. As `SERVER` in
     * `engines/mysql/statements.py`.
     */
    static final String SERVER =
            "/*!50700 @@server_uuid*/ /*M! CONCAT(MD5(CONCAT_WS(':', @@hostname, @@port, @@server_id)), '-mdb')*/";

    static final String GTID_MODE = "/*!50700 @@gtid_mode*/ /*M! 'OFF'*/";

    private MySqlSql() {}

    static boolean isMariaDb(Connection connection) throws SQLException {
        return connection.getMetaData().getDatabaseProductVersion().contains("MariaDB");
    }

    /** For IN. */
    static String listed(Stream<String> texts) {
        return texts.distinct().map(MySqlSql::literal).collect(Collectors.joining(",", "(", ")"));
    }

    static String quote(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    static String literal(String text) {
        return addText(new Sql(), text.getBytes(UTF_8)).toString();
    }

    static Sql addText(Sql sql, byte[] text) {
        for (byte each : text) {
            if (each <= 0 || each == '\\') {
                return addBytes(sql.add("_utf8mb4 "), text);
            }
        }
        return sql.addQuoted(text);
    }

    static Sql addBytes(Sql sql, byte[] bytes) {
        return sql.add("X'").addHex(bytes).add('\'');
    }

    static String bytes(byte[] bytes) {
        return addBytes(new Sql(), bytes).toString();
    }

    /** The rows of a query, with each cell as the server sends it. */
    static void read(Connection connection, String query, int width, Reader.Rows rows)
            throws Exception {
        try (Statement statement = Connections.plainStatement(connection)) {
            // The driver's sign to stream a result, not to hold it.
            statement.setFetchSize(Integer.MIN_VALUE);
            ResultSet result = statement.executeQuery(query);
            while (result.next()) {
                byte[][] row = new byte[width][];
                for (int at = 0; at < width; at++) {
                    row[at] = result.getBytes(at + 1);
                }
                rows.accept(row);
            }
        }
    }
}
