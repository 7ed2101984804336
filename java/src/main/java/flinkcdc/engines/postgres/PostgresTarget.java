package flinkcdc.engines.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.Described;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.sql.Sql;
import flinkcdc.write.Dialect;
import flinkcdc.write.Refusal;
import flinkcdc.write.Stamps;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.postgresql.PGConnection;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** Writes PostgreSQL: new rows with COPY, and others with upserts of many rows. */
public final class PostgresTarget implements Dialect {
    private static final String DUPLICATE_KEY = "23505";

    /** As COPY is for a table with row security. */
    private static final String NOT_SUPPORTED = "0A000";

    private static final int LONGEST_PAUSE = 64;

    /** Bad data, a constraint, a value too large for an index, and a trigger's RAISE. */
    private static final Pattern ABOUT_VALUES = Pattern.compile("2[23].*|54000|P0001");

    private static final Pattern COLUMN =
            Pattern.compile("(?m)^COPY .*?, line 1, column (.*?)(: \".*)?$");
    private static final Pattern VALUE =
            Pattern.compile("(?s)\".*\"|0x[0-9a-f]{2}( 0x[0-9a-f]{2})*");

    private final Sql sql = new Sql();

    /**
     * Once COPY has met a row, so many loads go without it. It doubles, for a table that is full.
     */
    private int pause = 1;

    private int loadsWithoutCopy;

    @Override
    public String quote(String name) {
        return '"' + name.replace("\"", "\"\"") + '"';
    }

    @Override
    public void append(Sql to, Kind kind, byte[] cell) {
        if (kind == Kind.BYTES) {
            to.add("'\\x").addHex(cell).add('\'');
        } else {
            to.addQuoted(cell);
        }
    }

    @Override
    public void load(Connection connection, TablePlan table, List<byte[][]> rows)
            throws SQLException {
        if (loadsWithoutCopy > 0) {
            loadsWithoutCopy--;
        } else {
            try {
                copy(connection, table, rows, "RELEASE rows");
                pause = 1;
                return;
            } catch (SQLException error) {
                if (!DUPLICATE_KEY.equals(error.getSQLState())
                        && !NOT_SUPPORTED.equals(error.getSQLState())) {
                    throw error;
                }
                loadsWithoutCopy = pause - 1;
                pause = Math.min(2 * pause, LONGEST_PAUSE);
            }
        }
        upsert(connection, table, rows);
    }

    @Override
    public void upsert(Connection connection, TablePlan table, List<byte[][]> rows)
            throws SQLException {
        List<String> columns = columns(table, false);
        List<String> key = columns(table, true);
        sql.clear()
                .add(
                        "SAVEPOINT rows; INSERT INTO "
                                + quote(table.target)
                                + " ("
                                + String.join(",", columns)
                                + ") OVERRIDING SYSTEM VALUE VALUES ");
        String updates =
                columns.stream()
                        .filter(name -> !key.contains(name))
                        .map(name -> name + "=EXCLUDED." + name)
                        .collect(Collectors.joining(","));
        appendRows(sql, table, rows, false);
        if (!table.isKeyless()) {
            sql.add(
                    " ON CONFLICT ("
                            + String.join(",", key)
                            + ") DO "
                            + (updates.isEmpty() ? "NOTHING" : "UPDATE SET " + updates));
        }
        execute(connection);
    }

    @Override
    public void delete(Connection connection, TablePlan table, List<byte[][]> rows)
            throws SQLException {
        List<String> key = columns(table, true);
        String listed = String.join(",", key);
        sql.clear().add("SAVEPOINT rows; " + deleting(table) + "(" + listed + ") IN (");
        if (key.size() == 1) {
            appendRows(sql, table, rows, true);
        } else {
            // A list of rows would become one deep OR. The first row gives the others the columns'
            // types.
            String typed =
                    key.stream()
                            .map(
                                    name ->
                                            "(SELECT "
                                                    + name
                                                    + " FROM "
                                                    + quote(table.target)
                                                    + " LIMIT 0)")
                            .collect(Collectors.joining(","));
            appendRows(sql.add("VALUES (" + typed + "),"), table, rows, true);
        }
        sql.add(')');
        execute(connection);
    }

    @Override
    public long deleteAlike(Connection connection, TablePlan table, byte[][] row, Long most)
            throws SQLException {
        // A row's place is unique only within its partition.
        sql.clear()
                .add(
                        "WITH doomed AS (SELECT tableoid AS part, ctid AS place FROM "
                                + quote(table.target)
                                + " WHERE TRUE");
        for (int at = 0; at < row.length; at++) {
            String name = quote(table.columns.get(at).target);
            Kind kind = table.columns.get(at).writtenKind();
            if (most == null && kind == Kind.JSON) {
                continue;
            }
            if (row[at] == null) {
                sql.add(" AND " + name + " IS NULL");
            } else if (kind == Kind.TEXT || kind == Kind.JSON) {
                // Some of these types have no equality, or a loose one. The CASE gives the value
                // the column's type.
                append(
                        sql.add(" AND " + name + "::text=(CASE WHEN FALSE THEN " + name + " ELSE "),
                        kind,
                        row[at]);
                sql.add(" END)::text");
            } else {
                append(sql.add(" AND " + name + "="), kind, row[at]);
            }
        }
        sql.add(
                " LIMIT "
                        + (most == null ? "ALL" : most)
                        + ") "
                        + deleting(table)
                        + "ctid=ANY(ARRAY(SELECT place FROM doomed)) AND (tableoid,ctid) IN (TABLE doomed)");
        Connections.execute(connection, "SAVEPOINT rows");
        try {
            long deleted = Connections.update(connection, sql.toString());
            Connections.execute(connection, "RELEASE rows");
            return deleted;
        } catch (SQLException error) {
            throw undone(connection, error);
        }
    }

    /** A build that was cut off leaves an index that is never used. */
    @Override
    public void buildIndex(Connection connection, TablePlan.Index index) throws SQLException {
        Sql query =
                new Sql()
                        .add(
                                "SELECT 1 FROM pg_index WHERE indisvalid AND indexrelid = to_regclass(")
                        .addQuoted(index.name.getBytes(UTF_8))
                        .add(')');
        if (Connections.rows(connection, query.toString()).isEmpty()) {
            Connections.execute(connection, "SET lock_timeout = 0");
            Connections.execute(
                    connection, "DROP INDEX CONCURRENTLY IF EXISTS " + quote(index.name));
            Connections.execute(connection, creation(index));
        }
    }

    @Override
    public boolean isAboutValues(SQLException error) {
        return ABOUT_VALUES.matcher(String.valueOf(error.getSQLState())).matches();
    }

    @Override
    public Refusal refusal(SQLException error, Connection connection, TablePlan table, byte[][] row)
            throws SQLException {
        ServerErrorMessage said = ((PSQLException) error).getServerErrorMessage();
        String message = said == null ? "The driver refuses a value." : said.getMessage();
        if (!error.getSQLState().startsWith("22")) {
            return new Refusal(
                    said == null ? null : said.getColumn(),
                    error.getSQLState().startsWith("23") ? message : masked(message),
                    DUPLICATE_KEY.equals(error.getSQLState()));
        }
        // Only COPY says which column a bad value is for.
        String column = null;
        try {
            copy(
                    connection,
                    table,
                    Collections.singletonList(row),
                    "ROLLBACK TO rows; RELEASE rows");
        } catch (PSQLException again) {
            Matcher place =
                    COLUMN.matcher(
                            again.getServerErrorMessage() == null
                                    ? ""
                                    : String.valueOf(again.getServerErrorMessage().getWhere()));
            column = place.find() ? place.group(1) : null;
        }
        return new Refusal(column, masked(message));
    }

    @Override
    public String allowingNull(Described column) {
        return "ALTER COLUMN " + quote(column.name) + " DROP NOT NULL";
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
        Connections.execute(
                connection,
                "ALTER TABLE "
                        + quote(table.target)
                        + " ALTER COLUMN "
                        + quote(column.name)
                        + " TYPE "
                        + definition
                        + (clears ? " USING NULL" : "")
                        + (isKey ? "" : ", " + allowingNull(column)));
    }

    @Override
    public boolean passesDeletesOn(Connection connection, TablePlan table) throws SQLException {
        Sql query =
                new Sql()
                        .add(
                                "SELECT 1 FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') AND confrelid = to_regclass(");
        return !Connections.rows(
                        connection,
                        query.addQuoted(quote(table.target).getBytes(UTF_8)).add(')').toString())
                .isEmpty();
    }

    @Override
    public long session(Connection connection) throws SQLException {
        return Long.parseLong(
                Connections.rows(connection, "SELECT pg_backend_pid()").get(0).get(0));
    }

    /** In a COPY the server counts as active while it waits for rows. */
    @Override
    public Integer idleSeconds(Connection connection, long session) throws SQLException {
        List<List<String>> found =
                Connections.rows(
                        connection,
                        "SELECT CASE WHEN state LIKE 'idle%' OR wait_event = 'ClientRead' THEN extract(epoch FROM now() - state_change)::int ELSE 0 END FROM pg_stat_activity WHERE usename = session_user AND pid = "
                                + session);
        return found.isEmpty() ? null : Integer.valueOf(found.get(0).get(0));
    }

    @Override
    public void endSession(Connection connection, long session) throws SQLException {
        Connections.rows(connection, "SELECT pg_terminate_backend(" + session + ")");
    }

    @Override
    public String timeouts(int seconds) {
        return "connectTimeout=" + seconds + "&socketTimeout=" + seconds;
    }

    private void copy(
            Connection connection, TablePlan table, List<byte[][]> rows, String afterwards)
            throws SQLException {
        sql.clear();
        Collection<byte[]> stamps = Stamps.ofAWrite(table).values();
        for (byte[][] row : rows) {
            if (table.originColumn != null) {
                Cells.addField(sql, Kind.TEXT, table.name.getBytes(UTF_8));
                sql.add('\t');
            }
            for (int at = 0; at < row.length; at++) {
                Cells.addField(
                        at == 0 ? sql : sql.add('\t'),
                        table.columns.get(at).writtenKind(),
                        row[at]);
            }
            for (byte[] stamp : stamps) {
                Cells.addField(sql.add('\t'), Kind.TEXT, stamp);
            }
            sql.add('\n');
        }
        Connections.execute(connection, "SAVEPOINT rows");
        try {
            String statement =
                    "COPY "
                            + quote(table.target)
                            + " ("
                            + String.join(",", columns(table, false))
                            + ") FROM STDIN";
            connection.unwrap(PGConnection.class).getCopyAPI().copyIn(statement, sql.stream());
        } catch (SQLException error) {
            throw undone(connection, error);
        } catch (IOException error) {
            throw new SQLException(error);
        }
        Connections.execute(connection, afterwards);
    }

    private void execute(Connection connection) throws SQLException {
        try {
            Connections.execute(connection, sql.add("; RELEASE rows").toString());
        } catch (SQLException error) {
            throw undone(connection, error);
        }
    }

    private static SQLException undone(Connection connection, SQLException error) {
        try {
            Connections.execute(connection, "ROLLBACK TO rows; RELEASE rows");
        } catch (SQLException connectionIsLost) {
            return new SQLException(masked(error.getMessage()));
        }
        return error;
    }

    private static String masked(String message) {
        return VALUE.matcher(message).replaceAll("\"***\"");
    }
}
