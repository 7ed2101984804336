package flinkcdc.plan;

import flinkcdc.sql.Connections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;

/** A column as its database describes it: `Column` in `model/schema.py`. */
public final class Described {
    public String name;
    public String type;
    public String fullType;
    public boolean nullable;
    public Long length;
    public Integer precision;
    public Integer scale;
    public String charset;
    public String collation;
    public boolean generated;
    public boolean hasDefault;
    public Long srid;

    /** `home` and `table` are literals. Empty if it is not there. */
    public static List<Described> all(
            Connection connection, Following.Catalog catalog, String home, String table)
            throws SQLException {
        return Connections.rows(connection, String.format(catalog.query, home, table)).stream()
                .map(Described::of)
                .collect(Collectors.toList());
    }

    private static Described of(List<String> row) {
        Described column = new Described();
        column.name = row.get(0);
        column.type = row.get(1);
        column.fullType = row.get(2);
        column.nullable = isTrue(row.get(3));
        column.length = row.get(4) == null ? null : Long.valueOf(row.get(4));
        column.precision = row.get(5) == null ? null : Integer.valueOf(row.get(5));
        column.scale = row.get(6) == null ? null : Integer.valueOf(row.get(6));
        column.charset = row.get(7);
        column.collation = row.get(8);
        column.generated = isTrue(row.get(9));
        column.hasDefault = isTrue(row.get(10));
        column.srid = row.get(11) == null ? null : Long.valueOf(row.get(11));
        return column;
    }

    public boolean hasTypeOf(Described other) {
        return fullType.equals(other.fullType)
                && Objects.equals(charset, other.charset)
                && Objects.equals(collation, other.collation);
    }

    private static boolean isTrue(String cell) {
        return cell.equals("1") || cell.equals("t");
    }
}
