package flinkcdc.engines.postgres;

import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyDual;
import org.postgresql.replication.LogSequenceNumber;

/**
 * Reads a replication slot. The driver's own stream hides the positions that the server sends while
 * it has no change, and lets go of the log by itself.
 */
final class SlotStream {
    private static final long STATUS_MILLIS = 1000;
    private static final long SILENCE_NANOS = TimeUnit.SECONDS.toNanos(32);
    private static final int IDLE_MILLIS = 10;
    private static final int EAGER_POLLS = 50;

    private final AtomicLong released = new AtomicLong();
    private CopyDual stream;

    /** Only a write shows that the server has gone. */
    private volatile SQLException lost;

    private volatile long received;
    private volatile long toldReleased;

    /** From any thread. */
    void release(long position) {
        released.accumulateAndGet(position, Math::max);
    }

    void start(Connection connection, String slot, long from) throws SQLException {
        String start =
                String.format(
                        "START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%s')",
                        slot, LogSequenceNumber.valueOf(from).asString(), slot);
        stream = connection.unwrap(PGConnection.class).getCopyAPI().copyDual(start);
    }

    /** Until the connection is closed. */
    void read(PgOutput output) throws SQLException, InterruptedException {
        // The server drops a reader that is silent, as this thread is while it waits for the
        // writer.
        ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
        Future<?> unused =
                timer.scheduleWithFixedDelay(
                        this::tellIfOpen, 0, STATUS_MILLIS, TimeUnit.MILLISECONDS);
        try {
            readMessages(output);
        } finally {
            timer.shutdownNow();
        }
    }

    private void tellIfOpen() {
        try {
            tell(true);
        } catch (SQLException error) {
            lost = error;
        }
    }

    private void readMessages(PgOutput output) throws SQLException, InterruptedException {
        long heardAt = System.nanoTime();
        for (int idle = 0; stream.isActive(); ) {
            byte[] bytes = stream.readFromCopy(false);
            if (bytes != null) {
                take(ByteBuffer.wrap(bytes), output);
                heardAt = System.nanoTime();
                idle = 0;
            } else if (lost != null) {
                throw lost;
            } else if (System.nanoTime() - heardAt > SILENCE_NANOS) {
                throw new SQLException(
                        "The source has stopped answering on its replication connection.");
            } else if (++idle > EAGER_POLLS) {
                Thread.sleep(IDLE_MILLIS);
            }
            output.lookAtColumns();
            if (released.get() != toldReleased) {
                tell(true);
            }
        }
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // Only this thread writes it.
    private void take(ByteBuffer message, PgOutput output) throws SQLException {
        byte type = message.get();
        long position = message.getLong();
        received = Math.max(received, position);
        if (type == 'k') {
            output.sentUpTo(position);
            // The server sends no more of these until one is answered.
            tell(false);
        } else if (type == 'w') {
            message.getLong();
            message.getLong();
            output.accept(message);
        }
    }

    private synchronized void tell(boolean wantsReply) throws SQLException {
        toldReleased = released.get();
        ByteBuffer status =
                ByteBuffer.allocate(34)
                        .put((byte) 'r')
                        .putLong(received)
                        .putLong(toldReleased)
                        .putLong(toldReleased);
        status.putLong((System.currentTimeMillis() - PgOutput.EPOCH_MILLIS) * 1000)
                .put((byte) (wantsReply ? 1 : 0));
        stream.writeToCopy(status.array(), 0, status.capacity());
        stream.flushCopy();
    }
}
