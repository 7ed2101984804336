package flinkcdc.engines.mysql;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A table's columns at some point of the log. The job's state holds this, as JSON. */
final class Layout {
    /** Of a column that is added without one. */
    String charset;

    List<Column> columns = new ArrayList<>();

    /** If it was read from the catalog: the end of the log then. It may have any DDL up to that. */
    String asOf;

    /** A copy stands for the rows up to `asOf`, which may have other columns. */
    boolean skipsRows;

    boolean isAheadOf(BinlogPosition position) {
        return asOf != null && !position.isPast(BinlogPosition.parse(asOf), true);
    }

    static final class Column {
        String name;
        boolean unsigned;

        /** Null for bytes, and for all that is not text. */
        String charset;

        List<String> labels;
    }

    List<String> names() {
        return columns.stream().map(column -> column.name).collect(Collectors.toList());
    }

    boolean has(String name) {
        return columns.stream().anyMatch(column -> column.name.equalsIgnoreCase(name));
    }

    boolean fits(TableMap map) {
        // MariaDB keeps a hidden number, last, for each unique key over a long text.
        return columns.size() <= map.types.length
                && !columns.isEmpty()
                && IntStream.range(columns.size(), map.types.length)
                        .allMatch(at -> map.isOfMariaDb && map.types[at] == ColumnTypes.LONGLONG)
                && IntStream.range(0, columns.size())
                        .allMatch(
                                at ->
                                        (columns.get(at).labels != null)
                                                == (map.types[at] == ColumnTypes.ENUM
                                                        || map.types[at] == ColumnTypes.SET));
    }
}
