package flinkcdc.engines.mysql;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.ColumnPlan.Rule;
import flinkcdc.plan.Described;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.sql.Sql;
import flinkcdc.write.Dialect;
import flinkcdc.write.Refusal;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Writes MySQL. An upsert, unlike REPLACE, keeps the columns that a user has added. */
public final class MySqlTarget implements Dialect {
    private static final int DUPLICATE = 1062;
    private static final int OUT_OF_RANGE = 1264;
    private static final int TRUNCATED = 1265;
    private static final int TWO_ROWS_IN_A_SUBQUERY = 1242;

    /**
     * Errors about a row whose state does not say so: a cut or bad value, a CHECK, an SRID, a
     * trigger's SIGNAL.
     */
    private static final List<Integer> ABOUT_VALUES =
            Arrays.asList(TWO_ROWS_IN_A_SUBQUERY, TRUNCATED, 1300, 1366, 1644, 3643, 3819, 3988);

    private static final List<Integer> QUOTING_NO_VALUE =
            Arrays.asList(1048, OUT_OF_RANGE, TRUNCATED, 1406, 3643, 3819);
    private static final int SYNTAX = 1064;
    private static final int DUPLICATE_INDEX = 1061;
    private static final Pattern COLUMN =
            Pattern.compile("(?s).*[Cc]olumn '(?:[^']*\\.)?([^']*)'.*");
    private static final Pattern VALUE =
            Pattern.compile("(?s)['\"].*?( for (?:key|column) '[^']*')?( at row \\d+)?\\z");

    private final Sql sql = new Sql();

    /** It keeps JSON as the text that it is given. */
    private boolean isMariaDb;

    @Override
    public String quote(String name) {
        return MySqlSql.quote(name);
    }

    @Override
    public void append(Sql to, Kind kind, byte[] cell) {
        if (kind == Kind.BYTES) {
            MySqlSql.addBytes(to, cell);
        } else if (kind == Kind.JSON && !isMariaDb) {
            JsonLiteral.add(to, cell);
        } else if ((kind == Kind.INTEGER || kind == Kind.DECIMAL) && isPlainNumber(cell)) {
            // As text, a BIT would get the digits' own bits, and the YEAR 0 would be 2000.
            to.add(cell);
        } else {
            MySqlSql.addText(to, cell);
        }
    }

    @Override
    public void upsert(Connection connection, TablePlan table, List<byte[][]> rows)
            throws SQLException {
        isMariaDb = MySqlSql.isMariaDb(connection);
        int[] enums =
                IntStream.range(0, table.columns.size())
                        .filter(at -> table.columns.get(at).rules.contains(Rule.EMPTY_LABEL))
                        .toArray();
        List<byte[][]> plain = new ArrayList<>(rows.size());
        for (byte[][] row : rows) {
            if (enums.length > 0
                    && IntStream.of(enums).anyMatch(at -> row[at] != null && row[at].length == 0)) {
                upsertWithEmptyLabels(connection, table, row);
            } else {
                plain.add(row);
            }
        }
        if (!plain.isEmpty()) {
            execute(connection, upsertOf(table, plain, "INSERT"));
        }
    }

    @Override
    public void delete(Connection connection, TablePlan table, List<byte[][]> rows)
            throws SQLException {
        sql.clear().add(deleting(table) + "(" + String.join(",", columns(table, true)) + ") IN (");
        execute(connection, appendRows(sql, table, rows, true).add(')').toString());
    }

    @Override
    public long deleteAlike(Connection connection, TablePlan table, byte[][] row, Long most)
            throws SQLException {
        isMariaDb = MySqlSql.isMariaDb(connection);
        sql.clear().add(deleting(table) + "TRUE");
        for (int at = 0; at < row.length; at++) {
            String name = quote(table.columns.get(at).target);
            Kind kind = table.columns.get(at).writtenKind();
            if (most == null && kind == Kind.JSON) {
                continue;
            }
            sql.add(" AND " + name);
            if (row[at] == null) {
                // In a NOT NULL date, `IS NULL` would find a zero.
                sql.add("<=>NULL");
            } else if (kind == Kind.JSON && !isMariaDb) {
                append(sql.add("=CAST("), kind, row[at]);
                sql.add(" AS JSON)");
            } else {
                append(sql.add('='), kind, row[at]);
            }
            if (row[at] != null
                    && (kind == Kind.TEXT
                            || kind == Kind.CHAR
                            || (kind == Kind.JSON && isMariaDb))) {
                // The collation may take other texts for this one.
                MySqlSql.addBytes(
                        sql.add(" AND CAST(CONVERT(" + name + " USING utf8mb4) AS BINARY)="),
                        row[at]);
            }
        }
        return Connections.update(
                connection, sql.add(most == null ? "" : " LIMIT " + most).toString());
    }

    @Override
    public void buildIndex(Connection connection, TablePlan.Index index) throws SQLException {
        String query =
                "SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name = "
                        + MySqlSql.literal(index.name);
        try {
            if (Connections.rows(connection, query).isEmpty()) {
                Connections.execute(connection, creation(index));
            }
        } catch (SQLException error) {
            if (error.getErrorCode() != DUPLICATE_INDEX) {
                throw error;
            }
        }
    }

    @Override
    public boolean isAboutValues(SQLException error) {
        String state = String.valueOf(error.getSQLState());
        return state.startsWith("22")
                || state.startsWith("23")
                || ABOUT_VALUES.contains(error.getErrorCode());
    }

    @Override
    public Refusal refusal(
            SQLException error, Connection connection, TablePlan table, byte[][] row) {
        if (error.getErrorCode() == TWO_ROWS_IN_A_SUBQUERY) {
            return new Refusal(
                    null, "Another row has the same value in a unique index of the target.", true);
        }
        String message = error.getMessage().replaceFirst("^Data truncation: ", "");
        if (!QUOTING_NO_VALUE.contains(error.getErrorCode())) {
            message = VALUE.matcher(message).replaceFirst("'***'$1");
        }
        Matcher column = COLUMN.matcher(message);
        return new Refusal(
                column.matches() ? column.group(1) : null,
                message.replaceFirst(" at row \\d+$", ""),
                error.getErrorCode() == DUPLICATE);
    }

    @Override
    public String after(String column) {
        return column == null ? " FIRST" : " AFTER " + quote(column);
    }

    @Override
    public String allowingNull(Described column) {
        return "MODIFY " + quote(column.name) + " " + column.fullType + charsetOf(column) + " NULL";
    }

    @Override
    public void retype(
            Connection connection,
            TablePlan table,
            Described column,
            String definition,
            boolean isKey,
            boolean clears)
            throws SQLException {
        if (clears) {
            Connections.execute(
                    connection,
                    "UPDATE " + quote(table.target) + " SET " + quote(column.name) + " = NULL");
        }
        // A key's text is compared as bytes.
        String type =
                isKey
                        ? definition.replaceFirst(" CHARACTER SET \\w+ COLLATE \\w+$", "")
                                + charsetOf(column)
                                + " NOT NULL"
                        : definition + " NULL";
        Connections.execute(
                connection,
                "ALTER TABLE "
                        + quote(table.target)
                        + " MODIFY "
                        + quote(column.name)
                        + " "
                        + type);
    }

    private static String charsetOf(Described column) {
        if (column.charset != null) {
            return " CHARACTER SET " + column.charset + " COLLATE " + column.collation;
        }
        return column.type.equals("enum") || column.type.equals("set")
                ? " CHARACTER SET binary"
                : "";
    }

    /** Our sessions do not check foreign keys. */
    @Override
    public boolean passesDeletesOn(Connection connection, TablePlan table) {
        return false;
    }

    @Override
    public long session(Connection connection) throws SQLException {
        return Long.parseLong(Connections.rows(connection, "SELECT CONNECTION_ID()").get(0).get(0));
    }

    @Override
    public Integer idleSeconds(Connection connection, long session) throws SQLException {
        List<List<String>> found =
                Connections.rows(
                        connection,
                        "SELECT IF(command = 'Sleep', time, 0) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1) AND id = "
                                + session);
        return found.isEmpty() ? null : Integer.valueOf(found.get(0).get(0));
    }

    @Override
    public void endSession(Connection connection, long session) throws SQLException {
        Connections.execute(connection, "KILL " + session);
    }

    @Override
    public String timeouts(int seconds) {
        return "connectTimeout=" + seconds * 1000 + "&socketTimeout=" + seconds * 1000;
    }

    /**
     * An ENUM holds the empty text for a label that it lacks, which only a lax statement can store.
     * Any other warning means that some other value was changed too.
     */
    private void upsertWithEmptyLabels(Connection connection, TablePlan table, byte[][] row)
            throws SQLException {
        String lax =
                String.format(
                        "/*M! SET STATEMENT %s FOR*/ INSERT /*+ SET_VAR(%1$s) */",
                        "sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'");
        Savepoint before = connection.setSavepoint();
        execute(connection, upsertOf(table, Collections.singletonList(row), lax));
        for (List<String> warning : Connections.rows(connection, "SHOW WARNINGS")) {
            int code = Integer.parseInt(warning.get(1));
            boolean isOfALabel =
                    code == TRUNCATED
                            && IntStream.range(0, row.length)
                                    .anyMatch(
                                            at ->
                                                    row[at] != null
                                                            && row[at].length == 0
                                                            && warning.get(2)
                                                                    .toLowerCase(Locale.ROOT)
                                                                    .contains(
                                                                            "'"
                                                                                    + table.columns
                                                                                            .get(at)
                                                                                            .target
                                                                                            .toLowerCase(
                                                                                                    Locale
                                                                                                            .ROOT)
                                                                                    + "'"));
            // 1287 is about VALUES(), which the older servers need.
            if (!isOfALabel && code != 1287) {
                connection.rollback(before);
                throw new SQLException(warning.get(2), "22000", code);
            }
        }
    }

    private String upsertOf(TablePlan table, List<byte[][]> rows, String verb) throws SQLException {
        List<String> columns = columns(table, false);
        sql.clear()
                .add(
                        verb
                                + " INTO "
                                + quote(table.target)
                                + " ("
                                + String.join(",", columns)
                                + ") VALUES ");

        try {
            appendRows(sql, table, rows, false);
        } catch (JsonLiteral.TooPrecise refused) {
            int place =
                    rows.stream()
                            .mapToInt(row -> Arrays.asList(row).indexOf(refused.document))
                            .max()
                            .getAsInt();
            String column = table.columns.get(place).target;
            throw new SQLException(
                    "MySQL would round a number in the JSON for column '" + column + "'",
                    "22003",
                    OUT_OF_RANGE);
        }
        if (table.isKeyless()) {
            return sql.toString();
        }
        return sql.add(" ON DUPLICATE KEY UPDATE " + updates(columns, columns(table, true)))
                .toString();
    }

    /**
     * MySQL also updates a row that only has the same value in another unique index. That must
     * fail.
     */
    private static String updates(List<String> columns, List<String> key) {
        String isSameRow =
                key.stream()
                        .map(name -> name + "=VALUES(" + name + ")")
                        .collect(Collectors.joining(" AND "));
        String first = key.get(0);
        StringJoiner updates = new StringJoiner(",");
        updates.add(
                String.format(
                        "%s=IF(%s OR (SELECT 1 UNION SELECT 2),VALUES(%1$s),VALUES(%1$s))",
                        first, isSameRow));
        columns.stream()
                .filter(name -> !name.equals(first))
                .forEach(name -> updates.add(name + "=VALUES(" + name + ")"));
        return updates.toString();
    }

    private static void execute(Connection connection, String statement) throws SQLException {
        try {
            Connections.execute(connection, statement);
        } catch (SQLException error) {
            if (error.getErrorCode() == SYNTAX) {
                throw new SQLException(
                        VALUE.matcher(error.getMessage()).replaceFirst("'***'"),
                        error.getSQLState(),
                        SYNTAX);
            }
            throw error;
        }
    }

    private static boolean isPlainNumber(byte[] cell) {
        int points = 0;
        int first = cell.length > 1 && cell[0] == '-' ? 1 : 0;
        for (int at = first; at < cell.length; at++) {
            if (cell[at] == '.' && at > first) {
                points++;
            } else if (cell[at] < '0' || cell[at] > '9') {
                return false;
            }
        }
        return cell.length > 0 && points <= 1;
    }
}
