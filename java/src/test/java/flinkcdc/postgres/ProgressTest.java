package flinkcdc.postgres;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ProgressTest {
    /** Each transaction's id, the end of its commit, and the positions of its changes. */
    private static final long[][] WAL = {
        {7, 130, 100, 110},
        // It starts just where the last one ends, with a COPY.
        {8, 170, 130, 130, 130, 150},
        // It was open during both.
        {6, 200, 90, 120, 120},
        {9, 230, 200},
    };

    private static final int CHANGES = 10;

    private static Map<String, String> offset(long transaction, long lsn) {
        Map<String, String> offset = new HashMap<>();
        offset.put("txId", Long.toString(transaction));
        offset.put("lsn", Long.toString(lsn));
        offset.put("lsn_proc", Long.toString(lsn));
        return offset;
    }

    /** A job that is stopped and restored. It numbers the changes as they are in the WAL. */
    private static final class Job {
        final List<Integer> emitted = new ArrayList<>();
        Map<String, String> state = new HashMap<>();

        Job() {
            state.put("lsn", "95");
            state.put("txId", "6");
        }

        /** Stops after this many new records, of which every other is a heartbeat. */
        void run(int records) {
            Progress progress = new Progress(state);
            long start = Progress.resumeLsn(state);
            String lastCommit = null;
            int number = 0;
            for (long[] transaction : WAL) {
                int changes = transaction.length - 2;
                if (transaction[1] <= start) {
                    number += changes;
                    continue;
                }
                for (int step = 0; step <= 2 * changes && records > 0; step++) {
                    boolean isCommit = step == 2 * changes;
                    boolean isChange = step % 2 == 0 && !isCommit;
                    long lsn = transaction[isCommit ? 1 : 2 + step / 2];
                    lastCommit = isCommit ? Long.toString(lsn) : lastCommit;
                    number += isChange ? 1 : 0;
                    Map<String, String> offset = offset(transaction[0], lsn);
                    offset.put("lsn_commit", lastCommit);
                    if (progress.advance(offset, isChange)) {
                        progress.complete(offset);
                        state = offset;
                        records--;
                        if (isChange) {
                            emitted.add(number);
                        }
                    }
                }
            }
        }
    }

    @Test
    void eachChangeIsEmittedOnceWhereverTheJobIsRestoredTwice() {
        List<Integer> all = IntStream.rangeClosed(1, CHANGES).boxed().collect(Collectors.toList());
        for (int first = 0; first < 3 * CHANGES; first++) {
            for (int second = 0; second < 3 * CHANGES; second++) {
                Job job = new Job();
                job.run(first);
                job.run(second);
                job.run(Integer.MAX_VALUE);
                assertEquals(all, job.emitted, "stopped after " + first + " and " + second);
            }
        }
    }

    @Test
    void ofTheStockConnectorsStateOnlyTheFirstChangeAtItsPositionIsTakenAsRead() {
        Progress progress = new Progress(offset(8, 130));

        assertFalse(progress.advance(offset(8, 130), true));
        assertTrue(progress.advance(offset(8, 130), true));
    }
}
