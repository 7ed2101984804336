package flinkcdc.engines.postgres;

import flinkcdc.log.Alteration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A table's columns, as the catalog last showed them. The job's state holds this, as JSON. */
final class Layout {
    /** Null if the table is not there. */
    String table;

    /** Changes when the table is rewritten. */
    String file;

    /** How many columns it has ever had. */
    int width;

    /** A copy stands for the rows that were committed before this, whose values may be outdated. */
    long skipsBefore;

    List<Column> columns = new ArrayList<>();

    /**
     * Of a partitioned table: by the id of each partition that holds rows, what changes when it is
     * attached anew.
     */
    Map<Long, String> partitions = new TreeMap<>();

    static final class Column {
        int number;
        String name;
        boolean isLogged;

        /** The rows from before it have a value in it. */
        boolean isFilled;

        /** Changes with any DDL on it, or on its enum. */
        String version;
    }

    List<String> names() {
        return columns.stream().map(column -> column.name).collect(Collectors.toList());
    }

    /** A partition may have them in another order. */
    boolean logs(List<String> names) {
        List<String> logged =
                columns.stream()
                        .filter(column -> column.isLogged)
                        .map(column -> column.name)
                        .collect(Collectors.toList());
        return logged.equals(names)
                || (!partitions.isEmpty() && new HashSet<>(logged).equals(new HashSet<>(names)));
    }

    boolean isLike(Layout other) {
        return hasColumnsOf(other) && partitions.equals(other.partitions);
    }

    boolean hasColumnsOf(Layout other) {
        return Objects.equals(table, other.table) && versions().equals(other.versions());
    }

    /** What leads from this to a later one. */
    Alteration to(Layout later) {
        if (table == null || !table.equals(later.table)) {
            return Alteration.untold();
        }
        Alteration alteration = new Alteration();
        alteration.before = names();
        alteration.after = later.names();
        boolean isRewritten = !file.equals(later.file);
        for (Column now : later.columns) {
            Column was =
                    columns.stream()
                            .filter(column -> column.number == now.number)
                            .findFirst()
                            .orElse(null);
            if (was == null) {
                alteration.fillsNewColumns |= now.isFilled || isRewritten;
                alteration.rewritesValues |= alteration.before.contains(now.name);
                continue;
            }
            if (!was.name.equals(now.name)) {
                alteration.renames.put(was.name, now.name);
            }
            // With USING, a change of type can give any values.
            alteration.rewritesValues |= isRewritten && !was.version.equals(now.version);
        }
        // One has come and gone, and the log may have rows with it under a name that is in use
        // again.
        long added = later.columns.stream().filter(column -> column.number > width).count();
        alteration.rewritesValues |= added > 0 && added < later.width - width;
        return alteration;
    }

    private List<String> versions() {
        return columns.stream()
                .map(column -> column.number + " " + column.version)
                .collect(Collectors.toList());
    }
}
