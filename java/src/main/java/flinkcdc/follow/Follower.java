package flinkcdc.follow;

import flinkcdc.log.Alteration;
import flinkcdc.log.Followed;
import flinkcdc.log.Progress;
import flinkcdc.log.Progress.Cause;
import flinkcdc.log.Reader;
import flinkcdc.log.Replan;
import flinkcdc.log.Source;
import flinkcdc.plan.Described;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Dialect;
import flinkcdc.write.Recorder;
import flinkcdc.write.Watchdog;
import flinkcdc.write.Writer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Brings a run's plan, and the target, up to the columns that the source had at the log's position.
 *
 * <p>The log's writer commits an alteration, and ends its run. The next run alters the target
 * before it reads on, and records what it has followed. So a plan never changes under a run's
 * threads.
 */
public final class Follower {
    private static final int RETRY_SECONDS = 10;
    private static final Pattern QUOTED = Pattern.compile("(?s)['\"].*");

    private final Plan plan;
    private final Source source;
    private final Connections connections;
    private final Recorder recorder;
    private final Dialect reading;
    private final Dialect writing;
    private final Reader target;
    private final Watchdog watchdog;

    public Follower(
            Plan plan,
            Source source,
            Connections connections,
            Recorder recorder,
            Dialect reading,
            Dialect writing,
            Reader target,
            Watchdog watchdog) {
        this.watchdog = watchdog;
        this.plan = plan;
        this.source = source;
        this.connections = connections;
        this.recorder = recorder;
        this.reading = reading;
        this.writing = writing;
        this.target = target;
    }

    /**
     * Before any other thread uses the plan. A table that the target cannot follow gets an
     * obstacle.
     */
    public void catchUp(Writer writer) throws SQLException {
        for (TablePlan table : plan.tables) {
            Columns columns = new Columns(table, plan.following, reading, writing);
            of(table).followed.stream()
                    .filter(change -> change.number > table.known.followed)
                    .map(Follower::copy)
                    .forEach(columns::apply);
            while (table.obstacle == null && !of(table).alterations.isEmpty()) {
                Followed change = followNext(columns, writer);
                if (change != null) {
                    columns.apply(copy(change));
                }
            }
        }
    }

    /** Tries again what the target has refused. Returns once the run has ended. */
    public void retry(Supplier<Writer> writers, Future<?> end) throws Exception {
        while (true) {
            try {
                end.get(RETRY_SECONDS, TimeUnit.SECONDS);
                return;
            } catch (TimeoutException running) {
                for (TablePlan table : plan.tables) {
                    if (table.obstacle != null) {
                        try (Writer writer = writers.get()) {
                            if (followNext(
                                            new Columns(table, plan.following, reading, writing),
                                            writer)
                                    != null) {
                                throw new Replan();
                            }
                        }
                    }
                }
            }
        }
    }

    /** Null if the target refuses. */
    private Followed followNext(Columns columns, Writer writer) throws SQLException {
        TablePlan table = columns.table;
        Alteration alteration = of(table).alterations.get(0);
        List<Described> live;
        String describedAt;
        try (Connection connection = connections.open(plan.source)) {
            source.awaitDdl(connection, table);
            live =
                    Described.all(
                            connection,
                            plan.following.source,
                            source.literal(table.home),
                            source.literal(table.bareName));
            describedAt = source.endOfLog(connection);
        }
        // The table may be away for a moment. Its columns are compared when it is back.
        Difference difference =
                live.isEmpty() && alteration.after == null
                        ? null
                        : new Difference(columns, alteration, live);
        Followed change = difference == null ? new Followed() : difference.change;
        change.number = table.known.followed + (change.isEmpty() ? 0 : 1);
        if (difference != null) {
            difference.needsCopy |= wasDescribedTooLate(table, alteration);
            if (!change.isEmpty() && !isAltered(columns, difference, writer)) {
                return null;
            }
        }
        recorder.commit(
                writer,
                edit -> {
                    Progress.Table progress = edit.table(table.name);
                    progress.alterations =
                            new ArrayList<>(
                                    progress.alterations.subList(1, progress.alterations.size()));
                    if (!change.isEmpty()) {
                        progress.followed = new ArrayList<>(progress.followed);
                        progress.followed.add(change);
                    }
                    progress.describedAt = describedAt;
                    if (table.filter != null && difference != null && difference.mayMoveRows()) {
                        progress.copyAgain(
                                Cause.of(
                                        "a change of its columns, which its filter may name",
                                        alteration.follows));
                    } else if (difference != null && difference.needsCopy) {
                        progress.rewrite(
                                Cause.of(
                                        "a change of its columns that gives them other values",
                                        alteration.follows));
                    }
                });
        return change;
    }

    /**
     * The plan then has a type from after the alteration, and cannot tell what that did to the
     * values.
     */
    private boolean wasDescribedTooLate(TablePlan table, Alteration alteration) {
        return alteration.convertsAt != null
                && Stream.of(of(table).describedAt, plan.start)
                        .anyMatch(
                                at -> at != null && source.compare(alteration.convertsAt, at) <= 0);
    }

    private boolean isAltered(Columns columns, Difference difference, Writer writer)
            throws SQLException {
        TablePlan table = columns.table;
        try (Connection connection = connections.open(plan.target)) {
            // It may rewrite a large table.
            connection.setNetworkTimeout(Runnable::run, 0);
            List<Described> present =
                    Described.all(
                            connection,
                            plan.following.target,
                            "NULL",
                            target.literal(table.target));
            try {
                TargetTable own =
                        new TargetTable(
                                connection,
                                writing,
                                columns,
                                difference,
                                plan.source.engine.equals(plan.target.engine),
                                present);
                return watchdog.during(
                        writing.session(connection),
                        () -> {
                            own.follow();
                            return true;
                        });
            } catch (SQLException error) {
                if (!connection.isValid(RETRY_SECONDS)) {
                    throw error;
                }
                String said = error.getMessage().split("\n", -1)[0];
                boolean isFirst = table.obstacle == null;
                table.obstacle =
                        "The target cannot be altered as its columns were: "
                                + (writing.isAboutValues(error)
                                        ? QUOTED.matcher(said).replaceFirst("***")
                                        : said);
                if (isFirst) {
                    recorder.commit(
                            writer,
                            edit ->
                                    edit.table(table.name)
                                            .copyAgain(
                                                    Cause.of(
                                                            "a change of its columns that the target refused at first",
                                                            null)));
                }
                return false;
            }
        }
    }

    /** The plan takes over its parts, and changes them. */
    private static Followed copy(Followed change) {
        return Json.read(Json.write(change), Followed.class);
    }

    private Progress.Table of(TablePlan table) {
        return recorder.progress().tables.get(table.name);
    }
}
