package flinkcdc.log;

/** Ends a run, so that the next can begin with other columns. Flink sees no failure. */
public final class Replan extends Exception {
    private static final long serialVersionUID = 1L;
}
