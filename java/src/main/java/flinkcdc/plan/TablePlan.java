package flinkcdc.plan;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A mirrored table. Its rows travel as one cell for each column: UTF-8 text, bytes, or null. */
public final class TablePlan {
    public String name;

    /** The source's database or schema that holds it, and its name there. */
    public String home;

    public String bareName;
    public String relation;
    public String target;
    public Long rowsExpected;
    public String originColumn;
    public List<ColumnPlan> columns;

    /** Empty for a table that has none, whose rows may be alike. */
    public List<KeyColumn> key;

    /** SQL of the source. Only the rows that meet it are mirrored. */
    public String filter;

    /** Columns of the target, or null: for the time of a row's delete, and of its last write. */
    public String deletedAt;

    public String syncedAt;

    /** Those that the target lacked when the job was submitted. */
    public List<Index> indexes = Collections.emptyList();

    /**
     * Its keys as the target has them, in the order of {@link #key}. Null if the job may not sweep
     * it.
     */
    public TablePlan written;

    /** Of `written`: which rows are this table's, where shards share a target. */
    public String condition;

    /** Null unless the plan has `following`; behind a connector, also if it hides nothing. */
    public Following.Schema known;

    /**
     * Why the target cannot follow its columns. Its changes are passed over, and it is copied again
     * later.
     */
    public transient String obstacle;

    /** Among the plan's tables. */
    public transient int place;

    /** Of the key's cells in a row. */
    public transient int[] keyPlaces;

    /** SQL of the source. In a template, {} stands for a text literal. */
    public static final class KeyColumn {
        public String column;
        public String quoted;
        public String bound;
        public String atBound;
        public String atValue;
    }

    /** One of the target's. */
    public static final class Index {
        public String name;
        public String sql;

        /**
         * By the name that `sql` has for it, each column of the table. One may be renamed later.
         */
        public transient Map<String, ColumnPlan> columns;
    }

    public boolean isKeyless() {
        return keyPlaces.length == 0;
    }

    /** Whether the cell is needed to find the row. */
    public boolean identifies(int place) {
        return isKeyless() || isKey(place);
    }

    /** Whether only the source can tell what a logged row becomes. */
    public boolean isReadAgain() {
        for (ColumnPlan column : columns) {
            if (column.isUnlogged) {
                return true;
            }
        }
        return filter != null;
    }

    /** Whether a column of this name is copied with its own values. */
    public boolean reveals(String column) {
        return columns.stream()
                .anyMatch(
                        each ->
                                each.name.equalsIgnoreCase(column)
                                        && !each.hashed
                                        && each.mask == null);
    }

    /** Only where the job knows its columns. */
    public boolean hidesAny() {
        return known != null
                && (known.columns.size() > columns.size()
                        || columns.stream()
                                .anyMatch(column -> column.hashed || column.mask != null));
    }

    public boolean isKey(int place) {
        for (int keyPlace : keyPlaces) {
            if (keyPlace == place) {
                return true;
            }
        }
        return false;
    }

    /** Of a column's cell in a row; -1 if it is not copied. */
    public int placeOf(String column) {
        return IntStream.range(0, columns.size())
                .filter(at -> columns.get(at).name.equalsIgnoreCase(column))
                .findFirst()
                .orElse(-1);
    }

    /** The same table, of which only the key's columns are read. */
    public TablePlan keyOnly() {
        TablePlan table = new TablePlan();
        table.name = name;
        table.relation = relation;
        table.key = key;
        table.filter = filter;
        table.columns =
                Arrays.stream(keyPlaces).mapToObj(columns::get).collect(Collectors.toList());
        table.link(place);
        return table;
    }

    public void link(int place) {
        List<String> names = columns.stream().map(each -> each.name).collect(Collectors.toList());
        this.place = place;
        keyPlaces = key.stream().mapToInt(each -> names.indexOf(each.column)).toArray();
        if (written != null) {
            written.link(place);
        }
    }
}
