package flinkcdc.engines.oracle;

/** Two SCNs, as `engines/oracle/job.py` writes them. */
final class Position {
    /** Mining begins after it, which is before the first change of every open transaction. */
    final long minedFrom;

    /** Every transaction that was committed up to it is applied. */
    final long through;

    Position(long minedFrom, long through) {
        this.minedFrom = minedFrom;
        this.through = through;
    }

    static Position parse(String text) {
        int colon = text.indexOf(':');
        return new Position(
                Long.parseLong(text.substring(0, colon)),
                Long.parseLong(text.substring(colon + 1)));
    }

    @Override
    public String toString() {
        return minedFrom + ":" + through;
    }
}
