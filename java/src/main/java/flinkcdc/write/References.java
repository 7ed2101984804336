package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Sql;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Picks a target's rows by a foreign key's values, however the source compares those. */
final class References {
    private References() {}

    /** A condition that all of them meet. Null if no column's values can be looked for. */
    static String condition(Dialect dialect, TablePlan table, int[] places, List<byte[][]> values) {
        StringJoiner all = new StringJoiner(" AND ");
        for (int part = 0; part < places.length; part++) {
            int at = part;
            ColumnPlan column = places[at] < 0 ? null : table.columns.get(places[at]);
            List<byte[]> cells = values.stream().map(each -> each[at]).collect(Collectors.toList());
            if (column == null || column.hashed || column.mask != null) {
                continue;
            }
            String name = dialect.quote(column.target);
            if (column.kind == Kind.INTEGER || column.kind == Kind.BYTES) {
                all.add(name + " IN " + listed(dialect, column.kind, cells));
            } else if ((column.kind == Kind.TEXT || column.kind == Kind.CHAR)
                    && cells.stream().allMatch(References::isAscii)) {
                // A collation may ignore letter case and trailing spaces, and take an accented
                // letter for a plain one.
                cells.replaceAll(
                        cell ->
                                new String(cell, UTF_8)
                                        .toLowerCase(Locale.ROOT)
                                        .replaceFirst(" +\\z", "")
                                        .getBytes(UTF_8));
                all.add(
                        String.format(
                                "(LOWER(RTRIM(%s)) IN %s OR OCTET_LENGTH(RTRIM(%1$s)) > CHAR_LENGTH(RTRIM(%1$s)))",
                                name, listed(dialect, Kind.TEXT, cells)));
            }
        }
        return all.length() == 0 ? null : all.toString();
    }

    private static String listed(Dialect dialect, Kind kind, List<byte[]> cells) {
        Sql sql = new Sql();
        char before = '(';
        for (byte[] cell : cells) {
            dialect.append(sql.add(before), kind, cell);
            before = ',';
        }
        return sql.add(')').toString();
    }

    private static boolean isAscii(byte[] cell) {
        return IntStream.range(0, cell.length).allMatch(at -> cell[at] >= ' ');
    }
}
