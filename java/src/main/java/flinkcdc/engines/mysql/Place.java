package flinkcdc.engines.mysql;

/** Where the log's reader is: in which file, and past which transactions. */
final class Place {
    private final String server;
    private final boolean hasGtids;
    private String file;
    private long offset;
    private boolean isNamed;

    /** Null while they are not known. */
    private Gtids passed;

    Place(BinlogPosition from, String server, boolean hasGtids) {
        this.server = server;
        this.hasGtids = hasGtids;
        file = from.file;
        offset = from.offset;
        isNamed = from.server != null;
        passed = from.gtids == null ? null : Gtids.parse(from.gtids);
    }

    BinlogPosition position() {
        return new BinlogPosition(
                file, offset, isNamed ? server : null, passed == null ? null : passed.toString());
    }

    /** An event gives only the lowest 32 bits. */
    void moveTo(long next) {
        offset += (next - offset) & 0xFFFFFFFFL;
    }

    void rotate(Event event) {
        offset = event.number(8);
        file = event.text(event.left());
    }

    /** Takes a transaction's GTID. False if it has been passed already, on another server. */
    boolean begin(Event event) {
        event.skip(1);
        String origin = Gtids.uuid(event);
        long number = event.number(8);
        if (passed == null) {
            return true;
        }
        if (passed.has(origin, number)) {
            return false;
        }
        // A server logs its own in order. Those that were still committing at the job's start are
        // not in its position.
        long last = passed.last(origin);
        passed.add(
                origin,
                origin.equals(server) && last > 0 ? Math.min(last + 1, number) : number,
                number);
        return true;
    }

    /** After a transaction that has no GTID, or one with a tag. */
    void loseGtids() {
        passed = null;
    }

    /** From the head of a file: all that are in earlier ones. */
    void learnGtids(Event event) {
        long servers = event.number(8);
        // The highest byte marks a set with tags.
        if (!hasGtids || servers >>> 56 != 0) {
            return;
        }
        passed = passed == null ? new Gtids() : passed;
        isNamed = true;
        for (long at = 0; at < servers; at++) {
            String origin = Gtids.uuid(event);
            for (long runs = event.number(8); runs > 0; runs--) {
                passed.add(origin, event.number(8), event.number(8) - 1);
            }
        }
    }
}
