package flinkcdc.postgres;

import static io.debezium.connector.postgresql.PostgresOffsetContext.LAST_COMMIT_LSN_KEY;
import static io.debezium.connector.postgresql.PostgresOffsetContext.LAST_COMPLETELY_PROCESSED_LSN_KEY;
import static io.debezium.connector.postgresql.SourceInfo.LSN_KEY;
import static io.debezium.connector.postgresql.SourceInfo.TXID_KEY;

import java.util.Map;

/**
 * Tells the records that a restored job has had from those that it has not.
 *
 * <p>The server sends whole transactions in the order of their commits, so after a restore it
 * repeats at most the one that was being read. A position (LSN) alone cannot name a change in it:
 * the end of a commit is also the start of the next change, and the rows of a COPY share theirs. So
 * a change is known by its transaction, its position, and its count at that position.
 */
final class Progress {
    private static final String COUNT_KEY = "flinkcdc_changes_at_lsn";
    private static final long NONE = -1;

    private final long start;
    private final long restoredTransaction;
    private final long restoredLsn;
    private final long restoredCount;

    private long transaction = NONE;
    private long lsn = NONE;
    private long count;

    Progress(Map<String, ?> restored) {
        start = resumeLsn(restored);
        // A watermark names a transaction too, but none that was read.
        boolean isOfARecord = number(restored, LAST_COMPLETELY_PROCESSED_LSN_KEY, NONE) != NONE;
        restoredTransaction = isOfARecord ? number(restored, TXID_KEY, NONE) : NONE;
        restoredLsn = number(restored, LSN_KEY, NONE);
        // The stock connector does not count, but it has had at least one.
        restoredCount = number(restored, COUNT_KEY, 1);
    }

    /** Every transaction that committed before this position has been read to its end. */
    static long resumeLsn(Map<String, ?> offset) {
        return Math.max(number(offset, LSN_KEY, 0), number(offset, LAST_COMMIT_LSN_KEY, 0));
    }

    /** Takes the offset of the next change or heartbeat, and says whether that one is new. */
    boolean advance(Map<String, ?> offset, boolean isChange) {
        long nextTransaction = number(offset, TXID_KEY, NONE);
        long nextLsn = number(offset, LSN_KEY, NONE);
        if (nextTransaction != transaction || nextLsn != lsn) {
            transaction = nextTransaction;
            lsn = nextLsn;
            count = 0;
        }
        if (isChange) {
            count++;
        }
        return transaction == NONE
                || transaction != restoredTransaction
                || lsn > restoredLsn
                || (lsn == restoredLsn && count > restoredCount);
    }

    /**
     * Adds what the next restore needs to the last record's offset. Flink CDC stores any number.
     */
    void complete(Map<String, String> offset) {
        offset.put(COUNT_KEY, Long.toString(count));
        offset.putIfAbsent(LAST_COMMIT_LSN_KEY, Long.toString(start));
    }

    private static long number(Map<String, ?> offset, String key, long otherwise) {
        Object value = offset.get(key);
        if (value instanceof Number) {
            return ((Number) value).longValue();
        }
        return value == null ? otherwise : Long.parseLong(value.toString());
    }
}
