package flinkcdc.copy;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Keeps all the copier's threads together below a rate, and ends their waits when the job does. */
public final class Pace {
    private final Double rowsPerSecond;
    private final CountDownLatch ending;
    private long freeAt = System.nanoTime();

    /** Null is no limit. */
    public Pace(Double rowsPerSecond) {
        this(rowsPerSecond, new CountDownLatch(1));
    }

    private Pace(Double rowsPerSecond, CountDownLatch ending) {
        this.rowsPerSecond = rowsPerSecond;
        this.ending = ending;
    }

    /** Another, which ends with this one. */
    Pace at(Double rate) {
        return new Pace(rate, ending);
    }

    public void close() {
        ending.countDown();
    }

    /** A quarter of a second's rows, which keeps the rate even. */
    int mostRows() {
        return rowsPerSecond == null ? Integer.MAX_VALUE : (int) Math.max(rowsPerSecond / 4, 1);
    }

    void awaitTurn(int rows) {
        rest(reserve(rows) / 1e9);
    }

    /** For rows that were reserved and not there. */
    synchronized void giveBack(long rows) {
        freeAt -= nanos(rows);
    }

    /** Throws if the job is ending. */
    void rest(double seconds) {
        try {
            if (!ending.await((long) (seconds * 1e9), TimeUnit.NANOSECONDS)) {
                return;
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        throw new CancellationException();
    }

    private synchronized long reserve(int rows) {
        long now = System.nanoTime();
        long wait = Math.max(freeAt - now, 0);
        freeAt = now + wait + nanos(rows);
        return wait;
    }

    private long nanos(long rows) {
        return rowsPerSecond == null ? 0 : (long) (rows / rowsPerSecond * 1e9);
    }
}
