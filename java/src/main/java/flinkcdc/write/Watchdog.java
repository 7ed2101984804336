package flinkcdc.write;

import flinkcdc.plan.Endpoint;
import flinkcdc.sql.Connections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Tells a target that is slow from a connection that has died with its socket open. While a writer
 * waits for long, it asks over a new connection whether the server is working for it.
 */
public final class Watchdog {
    private static final int PATIENCE_SECONDS = 15;
    private static final int LOOK_SECONDS = 2;

    private final Endpoint target;
    private final Connections connections;

    /** By the server's number of a session, since when its writer has waited. */
    private final Map<Long, Long> waiting = new ConcurrentHashMap<>();

    public Watchdog(Endpoint target, Connections connections) {
        this.target = target;
        this.connections = connections;
    }

    /** Waits for the target. */
    public interface Call<T, E extends Exception> {
        T run() throws E;
    }

    public <T, E extends Exception> T during(long session, Call<T, E> call) throws E {
        waiting.put(session, System.nanoTime());
        try {
            return call.run();
        } finally {
            waiting.remove(session);
        }
    }

    /** Until the run ends. Throws once a connection is dead. */
    public void run(Dialect dialect, Future<?> end) throws Exception {
        while (true) {
            try {
                end.get(LOOK_SECONDS, TimeUnit.SECONDS);
                return;
            } catch (TimeoutException running) {
                for (Map.Entry<Long, Long> call : new HashMap<>(waiting).entrySet()) {
                    if (System.nanoTime() - call.getValue()
                                    > TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS)
                            && isDead(dialect, call.getKey(), call.getValue())) {
                        throw new SQLException(
                                "The target's connection has gone silent, while a new one is answered.");
                    }
                }
            }
        }
    }

    private boolean isDead(Dialect dialect, long session, Long since) {
        try (Connection probe =
                connections.openImpatient(target, dialect.timeouts(PATIENCE_SECONDS))) {
            Integer idle = dialect.idleSeconds(probe, session);
            boolean isDead =
                    (idle == null || idle >= PATIENCE_SECONDS - LOOK_SECONDS)
                            && since.equals(waiting.get(session));
            if (isDead && idle != null) {
                // Its locks would keep the next run waiting.
                dialect.endSession(probe, session);
            }
            return isDead;
        } catch (SQLException theServerIsAway) {
            return false;
        }
    }
}
