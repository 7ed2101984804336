package flinkcdc.engines.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import java.util.stream.Collectors;

/**
 * Makes changes of the messages of `pgoutput`, whose values are the text that the server prints.
 */
final class PgOutput {
    static final long EPOCH_MILLIS = 946_684_800_000L;

    private static final byte[] UNCHANGED = new byte[0];

    private final Plan plan;
    private final Progress from;
    private final Changes changes;
    private final IntConsumer transactions;

    private final Layouts layouts;

    private final Map<Integer, Relation> relations = new HashMap<>();
    private boolean inTransaction;
    private long commitsAt;
    private long position;

    private static final class Relation {
        TablePlan table;
        boolean isPartition;

        /** The table's copy has what was committed before. */
        long since;

        /** For each of the log's columns, its place in the plan's row; -1 if it is not copied. */
        int[] places;

        List<String> names = new ArrayList<>();

        /** Not once its replica identity has moved to other columns. */
        boolean tellsOldKey;

        /** Null until its first row. */
        Boolean fits;
    }

    /** `transactions` is told each one's id. */
    PgOutput(Plan plan, Progress from, Changes changes, IntConsumer transactions, Layouts layouts) {
        this.layouts = layouts;
        this.plan = plan;
        this.from = from;
        position = Long.parseLong(from.position);
        this.changes = changes;
        this.transactions = transactions;
    }

    /** The server has sent every transaction that ends before this. */
    void sentUpTo(long sent) {
        if (!inTransaction && sent > position) {
            position = sent;
            changes.reached(Long.toString(position));
        }
    }

    /** As often as the reader likes. */
    void lookAtColumns() throws SQLException {
        if (!inTransaction) {
            layouts.look(position);
        }
    }

    void accept(ByteBuffer message) throws SQLException {
        char type = (char) message.get();
        if (type == 'B') {
            commitsAt = message.getLong();
            changes.committedAt(EPOCH_MILLIS + message.getLong() / 1000);
            transactions.accept(message.getInt());
            inTransaction = true;
        } else if (type == 'C') {
            message.get();
            message.getLong();
            inTransaction = false;
            position = Math.max(position, message.getLong());
            changes.reached(Long.toString(position));
        } else if (type == 'R') {
            describe(message);
        } else if (type == 'T') {
            int count = message.getInt();
            message.get();
            for (int number = 0; number < count; number++) {
                Relation relation = relation(message.getInt());
                if (relation != null && commitsAt >= relation.since) {
                    changes.copyAgain(relation.table, "a TRUNCATE");
                }
            }
        } else if (type == 'I' || type == 'U' || type == 'D') {
            Relation relation = relation(message.getInt());
            if (relation != null
                    && commitsAt >= relation.since
                    && !layouts.skips(relation.table, commitsAt)) {
                if (relation.fits == null) {
                    relation.fits = layouts.fit(relation.table, relation.names, position);
                }
                if (relation.fits) {
                    change(type, relation, message);
                } else {
                    changes.copyAgain(
                            relation.table,
                            "changes that were logged with columns which it no longer has");
                }
            }
        }
    }

    /** Null if it is not mirrored. A partition that was detached may still be published. */
    private Relation relation(int id) {
        Relation relation = relations.get(id);
        return relation != null
                        && relation.isPartition
                        && layouts.ofPartition(Integer.toUnsignedLong(id)) == null
                ? null
                : relation;
    }

    private void describe(ByteBuffer message) throws SQLException {
        int id = message.getInt();
        String schema = text(message);
        TablePlan table = plan.tableAt(schema, text(message));
        boolean isPartition = table == null;
        if (isPartition) {
            layouts.meet(Integer.toUnsignedLong(id));
            table = layouts.ofPartition(Integer.toUnsignedLong(id));
        }
        if (table == null) {
            relations.remove(id);
            return;
        }
        message.get();
        List<String> names =
                table.columns.stream().map(column -> column.name).collect(Collectors.toList());
        Relation relation = new Relation();
        relation.table = table;
        relation.isPartition = isPartition;
        String since = from.tables.get(table.name).since;
        relation.since = since == null ? 0 : Long.parseLong(since);
        relation.places = new int[message.getShort()];
        List<String> identity = new ArrayList<>();
        for (int at = 0; at < relation.places.length; at++) {
            boolean identifies = (message.get() & 1) != 0;
            relation.names.add(text(message));
            if (identifies) {
                identity.add(relation.names.get(at));
            }
            relation.places[at] = names.indexOf(relation.names.get(at));
            message.getLong();
        }
        relation.tellsOldKey = table.key.stream().allMatch(part -> identity.contains(part.column));
        relations.put(id, relation);
    }

    @SuppressWarnings("ReferenceEquality")
    private void change(char type, Relation relation, ByteBuffer message) {
        char image = (char) message.get();
        byte[][] first = row(relation, message);
        TablePlan table = relation.table;
        if (type != 'I' && image != 'O' && table.isKeyless()) {
            changes.copyAgain(
                    table,
                    "a change that was logged without its old row, for want of REPLICA IDENTITY FULL");
            return;
        }
        if (type != 'I' && !relation.tellsOldKey) {
            changes.copyAgain(table, "a change that was logged without its old key");
            return;
        }
        if (type == 'D') {
            changes.delete(table, first);
            return;
        }
        if (type == 'I') {
            changes.insert(table, first);
            return;
        }
        byte[][] after = first;
        if (image != 'N') {
            message.get();
            after = row(relation, message);
        }
        boolean isWhole = true;
        for (int at = 0; at < after.length; at++) {
            // The new row leaves out a large value that has not changed.
            if (after[at] == UNCHANGED) {
                after[at] = first[at] == UNCHANGED ? null : first[at];
                isWhole &= after[at] != null;
            }
        }
        if (isWhole) {
            changes.update(table, first, after);
        } else {
            changes.updateInPart(table, first, after);
        }
    }

    private static byte[][] row(Relation relation, ByteBuffer message) {
        byte[][] row = new byte[relation.table.columns.size()][];
        for (int at = 0, width = message.getShort(); at < width; at++) {
            int place = relation.places[at];
            char form = (char) message.get();
            if (form == 't') {
                byte[] text = new byte[message.getInt()];
                message.get(text);
                if (place >= 0) {
                    row[place] = Cells.cell(relation.table.columns.get(place).kind, text);
                }
            } else if (form == 'u' && place >= 0) {
                row[place] = UNCHANGED;
            }
        }
        return row;
    }

    private static String text(ByteBuffer message) {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        for (byte each = message.get(); each != 0; each = message.get()) {
            text.write(each);
        }
        return new String(text.toByteArray(), UTF_8);
    }
}
