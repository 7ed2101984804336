package flinkcdc.plan;

import java.util.List;
import java.util.stream.Collectors;

/** A mirrored table. Its rows travel as one cell for each column: UTF-8 text, bytes, or null. */
public final class TablePlan {
    public String name;
    public String relation;
    public String target;
    public Long rowsExpected;
    public String originColumn;
    public List<ColumnPlan> columns;
    public List<KeyColumn> key;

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

    public boolean isKey(int place) {
        for (int keyPlace : keyPlaces) {
            if (keyPlace == place) {
                return true;
            }
        }
        return false;
    }

    void link(int place) {
        List<String> names = columns.stream().map(each -> each.name).collect(Collectors.toList());
        this.place = place;
        keyPlaces = key.stream().mapToInt(each -> names.indexOf(each.column)).toArray();
    }
}
