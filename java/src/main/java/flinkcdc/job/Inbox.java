package flinkcdc.job;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Takes a caller's newest slice from the {@link Router} to the source, which is in the same task.
 */
final class Inbox {
    private static final Map<String, String> BY_JOB = new ConcurrentHashMap<>();

    private Inbox() {}

    static void put(String jobId, String slice) {
        BY_JOB.put(jobId, slice);
    }

    /** Null if there is none. */
    static String take(String jobId) {
        return BY_JOB.remove(jobId);
    }
}
