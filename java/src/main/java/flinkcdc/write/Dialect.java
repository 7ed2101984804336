package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.Described;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** How rows are written to one engine. For one thread. */
public interface Dialect {
    String quote(String name);

    void append(Sql sql, Kind kind, byte[] cell);

    /** A statement that fails leaves the transaction as it was. So too for the others. */
    void upsert(Connection connection, TablePlan table, List<byte[][]> rows) throws SQLException;

    /** The same, for rows that the target is unlikely to have. */
    default void load(Connection connection, TablePlan table, List<byte[][]> rows)
            throws SQLException {
        upsert(connection, table, rows);
    }

    void delete(Connection connection, TablePlan table, List<byte[][]> rows) throws SQLException;

    /**
     * For a table with no key: deletes at most so many rows that equal this one, and says how many.
     * Without a limit it deletes all that are like it, whatever JSON they have.
     */
    long deleteAlike(Connection connection, TablePlan table, byte[][] row, Long most)
            throws SQLException;

    /** Beside the log's writer. Harmless to repeat, however the last try ended. */
    void buildIndex(Connection connection, TablePlan.Index index) throws SQLException;

    /** With the names that its columns have now. */
    @SuppressWarnings("JdkObsolete") // Java 8 has no other for a matcher.
    default String creation(TablePlan.Index index) {
        Map<String, String> names = new HashMap<>();
        index.columns.forEach((was, column) -> names.put(quote(was), quote(column.target)));
        Matcher name =
                Pattern.compile(
                                names.keySet().stream()
                                        .map(Pattern::quote)
                                        .collect(Collectors.joining("|", "(?<=[(,]|, )(?:", ")")))
                        .matcher(index.sql);
        StringBuffer sql = new StringBuffer();
        while (name.find()) {
            name.appendReplacement(sql, Matcher.quoteReplacement(names.get(name.group())));
        }
        return name.appendTail(sql).toString();
    }

    /** Whether it is the rows' values that the server refused. */
    boolean isAboutValues(SQLException error);

    /** Of an error that this one row has caused. The column is named as in the target. */
    Refusal refusal(SQLException error, Connection connection, TablePlan table, byte[][] row)
            throws SQLException;

    /** Whether a delete of the table's rows changes those of another. */
    boolean passesDeletesOn(Connection connection, TablePlan table) throws SQLException;

    /** The words after ADD COLUMN that put it after another, or first if that is null. */
    default String after(String column) {
        return "";
    }

    /** A clause of ALTER TABLE. */
    String allowingNull(Described column);

    /** All but a key's column then take NULL. With `clears`, every value becomes NULL. */
    void retype(
            Connection connection,
            TablePlan table,
            Described column,
            String definition,
            boolean isKey,
            boolean clears)
            throws SQLException;

    /** The server's number for the connection. */
    long session(Connection connection) throws SQLException;

    /**
     * For how long the server has waited for a session's client; 0 while it works, null if it is
     * gone.
     */
    Integer idleSeconds(Connection connection, long session) throws SQLException;

    void endSession(Connection connection, long session) throws SQLException;

    /** The driver's settings for giving up after so long, as a URL's query. */
    String timeouts(int seconds);

    default List<String> columns(TablePlan table, boolean keyOnly) {
        List<String> names = new ArrayList<>();
        if (table.originColumn != null) {
            names.add(quote(table.originColumn));
        }
        for (int at = 0; at < table.columns.size(); at++) {
            if (!keyOnly || table.isKey(at)) {
                names.add(quote(table.columns.get(at).target));
            }
        }
        if (!keyOnly) {
            Stamps.ofAWrite(table).keySet().forEach(name -> names.add(quote(name)));
        }
        return names;
    }

    /** How a statement that deletes rows begins. Its condition follows. */
    default String deleting(TablePlan table) {
        if (table.deletedAt == null) {
            return "DELETE FROM " + quote(table.target) + " WHERE ";
        }
        String now = "='" + Stamps.now() + "'";
        return "UPDATE "
                + quote(table.target)
                + " SET "
                + quote(table.deletedAt)
                + now
                + (table.syncedAt == null ? "" : "," + quote(table.syncedAt) + now)
                + " WHERE "
                + quote(table.deletedAt)
                + " IS NULL AND ";
    }

    /** The rows, in the order of {@link #columns}. */
    default Sql appendRows(Sql sql, TablePlan table, List<byte[][]> rows, boolean keyOnly) {
        byte[] origin = table.originColumn == null ? null : table.name.getBytes(UTF_8);
        Collection<byte[]> stamps =
                keyOnly ? Collections.emptyList() : Stamps.ofAWrite(table).values();
        for (int number = 0; number < rows.size(); number++) {
            byte[][] row = rows.get(number);
            if (number > 0) {
                sql.add(',');
            }
            char before = '(';
            if (origin != null) {
                append(sql.add(before), Kind.TEXT, origin);
                before = ',';
            }
            for (int at = 0; at < row.length; at++) {
                if (keyOnly && !table.isKey(at)) {
                    continue;
                }
                sql.add(before);
                before = ',';
                if (row[at] == null) {
                    sql.add("NULL");
                } else {
                    append(sql, table.columns.get(at).writtenKind(), row[at]);
                }
            }
            for (byte[] stamp : stamps) {
                if (stamp == null) {
                    sql.add(",NULL");
                } else {
                    sql.add(',').addQuoted(stamp);
                }
            }
            sql.add(')');
        }
        return sql;
    }
}
