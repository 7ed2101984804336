package flinkcdc.write;

/** Why the target cannot hold a row. It quotes no value. */
public final class Refusal {
    /** Of a delete in a table with no key. */
    static final Refusal NOT_THERE = new Refusal(null, "The target lacks the row.");

    /** Null if the target does not say. */
    public final String column;

    public final String error;

    /** Another row has its value in a unique index. */
    public final boolean isClash;

    public Refusal(String column, String error) {
        this(column, error, false);
    }

    public Refusal(String column, String error, boolean isClash) {
        this.isClash = isClash;
        this.column = column;
        this.error = error;
    }
}
