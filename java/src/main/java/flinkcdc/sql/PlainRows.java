package flinkcdc.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.log.Reader;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.TablePlan;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.function.BiFunction;
import java.util.function.IntPredicate;

/** Reads a table's rows through a driver that offers nothing better than JDBC's own calls. */
public final class PlainRows {
    private final BiFunction<ColumnPlan, String, String> spelling;
    private final IntPredicate quotesAValue;

    /** The predicate knows the server's errors by their numbers. */
    public PlainRows(BiFunction<ColumnPlan, String, String> spelling, IntPredicate quotesAValue) {
        this.spelling = spelling;
        this.quotesAValue = quotesAValue;
    }

    public void read(Connection connection, String query, TablePlan table, Reader.Rows rows)
            throws Exception {
        try (Statement statement = Connections.plainStatement(connection)) {
            statement.setFetchSize(1000);
            try (ResultSet result = statement.executeQuery(query)) {
                while (result.next()) {
                    rows.accept(row(result, table));
                }
            }
        } catch (SQLException e) {
            if (!quotesAValue.test(e.getErrorCode())) {
                throw e;
            }
            throw new SQLException(
                    String.format(
                            "The source could not convert a value of `%s` (its error %d).",
                            table.name, e.getErrorCode()),
                    e.getSQLState(),
                    e.getErrorCode());
        }
    }

    private byte[][] row(ResultSet result, TablePlan table) throws SQLException {
        byte[][] row = new byte[table.columns.size()][];
        for (int at = 0; at < row.length; at++) {
            ColumnPlan column = table.columns.get(at);
            if (column.kind == Kind.BYTES) {
                row[at] = result.getBytes(at + 1);
            } else {
                String text = result.getString(at + 1);
                row[at] = text == null ? null : spelling.apply(column, text).getBytes(UTF_8);
            }
        }
        return row;
    }
}
