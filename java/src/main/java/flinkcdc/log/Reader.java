package flinkcdc.log;

import flinkcdc.plan.TablePlan;
import flinkcdc.plan.TablePlan.KeyColumn;
import flinkcdc.write.Change;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.Collectors;

/** Reads the rows of one engine's tables, whether they are a source's or a target's. */
public interface Reader {
    int KEYS_A_QUERY = 100;

    /** Passes on a query's rows as they come, without holding them all. */
    void read(Connection connection, String query, TablePlan table, Rows rows) throws Exception;

    /** Takes rows. */
    interface Rows {
        void accept(byte[][] row) throws Exception;
    }

    String literal(String text);

    /** The clause after ORDER BY that picks one row, after skipping so many. */
    default String oneRowAfter(long skipped) {
        return "OFFSET " + skipped + " ROWS FETCH NEXT 1 ROWS ONLY";
    }

    /** Rows after (`>`) or up to (`<=`) a place in an index. */
    default String beyond(List<String> columns, List<String> values, String operator) {
        int last = columns.size() - 1;
        String condition = columns.get(last) + " " + operator + " " + values.get(last);
        for (int at = last - 1; at >= 0; at--) {
            String column = columns.get(at);
            String value = values.get(at);
            condition =
                    String.format(
                            "%s %c %s OR %s = %s AND (%s)",
                            column, operator.charAt(0), value, column, value, condition);
        }
        return "(" + condition + ")";
    }

    /** Something that a copy has to wait for. It is asked until it has passed. */
    interface Barrier {
        boolean hasPassed() throws SQLException;
    }

    /** The transactions whose changes to the table this run's log will not bring have ended. */
    default Barrier earlierWriters(Connection connection, TablePlan table) throws SQLException {
        return () -> true;
    }

    /** The table's cells, of the rows that meet a condition, and its filter. */
    default void readWhere(Connection connection, TablePlan table, String condition, Rows rows)
            throws Exception {
        String cells =
                table.columns.stream()
                        .map(column -> column.select)
                        .collect(Collectors.joining(", "));
        read(
                connection,
                "SELECT "
                        + cells
                        + " FROM "
                        + table.relation
                        + " WHERE "
                        + (table.filter == null
                                ? condition
                                : "(" + condition + ") AND " + table.filter),
                table,
                rows);
    }

    /** Those of the keys that are there. A key is spelled as {@link Change#keyText} gives it. */
    default List<Change> readKeys(Connection connection, TablePlan table, List<List<String>> keys)
            throws Exception {
        List<Change> found = new ArrayList<>();
        for (int from = 0; from < keys.size(); from += KEYS_A_QUERY) {
            StringJoiner anyKey = new StringJoiner(" OR ");
            for (List<String> key :
                    keys.subList(from, Math.min(from + KEYS_A_QUERY, keys.size()))) {
                StringJoiner all = new StringJoiner(" AND ", "(", ")");
                for (int part = 0; part < key.size(); part++) {
                    KeyColumn column = table.key.get(part);
                    all.add(
                            column.quoted
                                    + " = "
                                    + column.atValue.replace("{}", literal(key.get(part))));
                }
                anyKey.add(all.toString());
            }
            readWhere(
                    connection,
                    table,
                    anyKey.toString(),
                    row -> found.add(new Change(table, row, false)));
        }
        return found;
    }

    /**
     * Whether it says that the table cannot be read as it is planned: a name is gone, or its filter
     * fails on a row.
     */
    static boolean isAboutATable(SQLException error, TablePlan table) {
        return isAboutAName(error)
                || (table.filter != null
                        && String.valueOf(error.getSQLState())
                                .matches("(22|2F|38|39|42|P0).*|HY000"));
    }

    /** Whether the error says that a table or a column is not there. */
    static boolean isAboutAName(SQLException error) {
        return Arrays.asList("42S02", "42S22", "42P01", "42703").contains(error.getSQLState());
    }
}
