package flinkcdc.log;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What the log says of a change to a table's columns. The source is asked for their types. Part of
 * the job's state.
 */
public final class Alteration {
    /** The columns' names. Both are null where the log does not tell. */
    public List<String> before;

    public List<String> after;

    /** By a column's old name, its new one. */
    public Map<String, String> renames = new LinkedHashMap<>();

    /** The rows that are there may have got a value in a new column. */
    public boolean fillsNewColumns;

    /** Values may have changed, whatever the types say. */
    public boolean rewritesValues;

    /** Set where the statement may convert values: its place in the log. */
    public String convertsAt;

    /** The target has all that was logged up to this position. */
    public String follows;

    /** One of which only the source's present columns tell. */
    public static Alteration untold() {
        Alteration alteration = new Alteration();
        alteration.fillsNewColumns = true;
        return alteration;
    }
}
