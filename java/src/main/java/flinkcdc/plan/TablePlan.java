package flinkcdc.plan;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A mirrored table. Its rows travel as one cell for each column: UTF-8 text, bytes, or null. */
public final class TablePlan {
    public String name;
    public String relation;
    public String target;
    public Long rowsExpected;
    public String originColumn;
    public List<ColumnPlan> columns;
    public List<KeyColumn> key;

    /**
     * Its keys as the target has them, in the order of {@link #key}. Null if the job may not sweep
     * it.
     */
    public TablePlan written;

    /** Of `written`: which rows are this table's, where shards share a target. */
    public String condition;

    /** Null unless the plan has `following`. */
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

    /** Only where the job follows its columns. */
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
