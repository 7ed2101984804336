package flinkcdc.write;

/** Why the target cannot hold a row. It quotes no value. */
public final class Refusal {
    /** Null if the target does not say. */
    public final String column;

    public final String error;

    public Refusal(String column, String error) {
        this.column = column;
        this.error = error;
    }
}
