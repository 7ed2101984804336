package flinkcdc.engines.mysql;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Makes changes of a binary log's events. */
final class Binlog implements BinlogConnection.Listener {
    private static final int QUERY = 2;
    private static final int ROTATE = 4;
    private static final int XID = 16;
    private static final int TABLE_MAP = 19;
    private static final int OLD_WRITE = 23;
    private static final int OLD_UPDATE = 24;
    private static final int OLD_DELETE = 25;
    private static final int INCIDENT = 26;
    private static final int HEARTBEAT = 27;
    private static final int WRITE = 30;
    private static final int UPDATE = 31;
    private static final int DELETE = 32;
    private static final int GTID = 33;
    private static final int ANONYMOUS_GTID = 34;
    private static final int XA_PREPARE = 38;
    private static final int PARTIAL_UPDATE = 39;
    private static final int COMPRESSED = 40;
    private static final int HEARTBEAT_2 = 41;
    private static final int TAGGED_GTID = 42;

    private final String database;
    private final boolean foldsCase;
    private final Catalog catalog;
    private final Charsets charsets;
    private final Labels labels;
    private final Changes changes;

    /** The XA transactions whose rows the log has brought, and whose end it has not. */
    private final Set<String> prepared;

    private final Map<String, Followed> tables = new HashMap<>();
    private final Map<Long, Followed> mapped = new HashMap<>();
    private BinlogPosition position;
    private boolean inTransaction;
    private String xid;

    private static final class Followed {
        TablePlan plan;
        BinlogPosition since;
        Layout layout;
        byte[] map;
        RowDecoder decoder;
    }

    Binlog(
            Plan plan,
            Progress from,
            Catalog catalog,
            boolean foldsCase,
            Set<String> prepared,
            Changes changes)
            throws SQLException {
        this.catalog = catalog;
        this.foldsCase = foldsCase;
        this.prepared = prepared;
        this.changes = changes;
        database = plan.source.log.get("database");
        charsets = new Charsets(catalog);
        labels = new Labels(catalog);
        position = BinlogPosition.parse(from.position);
        List<String> unknown = new ArrayList<>();
        for (TablePlan table : plan.tables) {
            Progress.Table known = from.tables.get(table.name);
            Followed followed = new Followed();
            followed.plan = table;
            followed.since = known.since == null ? null : BinlogPosition.parse(known.since);
            tables.put(table.name, followed);
            if (known.layout == null) {
                unknown.add(table.name);
            } else {
                followed.layout = Json.read(known.layout, Layout.class);
            }
        }
        Map<String, Layout> live = catalog.layouts(unknown);
        unknown.forEach(name -> setLayout(tables.get(name), live.get(name)));
        changes.reached(from.position);
    }

    @Override
    public void accept(int type, long epochSeconds, long next, Event event) throws SQLException {
        if (type == HEARTBEAT || type == HEARTBEAT_2) {
            return;
        }
        if (next != 0) {
            position =
                    new BinlogPosition(
                            position.file,
                            position.offset + ((next - position.offset) & 0xFFFFFFFFL));
        }
        switch (type) {
            case ROTATE:
                long offset = event.number(8);
                position = new BinlogPosition(event.text(event.left()), offset);
                changes.connected();
                break;
            case GTID:
            case ANONYMOUS_GTID:
            case TAGGED_GTID:
                // It is written at the commit, while the other events have their statements' times.
                changes.committedAt(epochSeconds * 1000);
                return;
            case QUERY:
                statement(event);
                break;
            case TABLE_MAP:
                inTransaction = true;
                map(event);
                break;
            case OLD_WRITE:
            case OLD_UPDATE:
            case OLD_DELETE:
            case WRITE:
            case UPDATE:
            case DELETE:
            case PARTIAL_UPDATE:
                rows(type, event);
                break;
            case XA_PREPARE:
                boolean commitsAtOnce = event.next() != 0;
                if (!commitsAtOnce) {
                    prepared.add(xid);
                }
                inTransaction = false;
                break;
            case XID:
                inTransaction = false;
                break;
            case COMPRESSED:
                throw unreadable(
                        "a compressed transaction. Turn binlog_transaction_compression off");
            case INCIDENT:
                throw unreadable("a note that changes are missing from it");
            default:
                break;
        }
        if (!inTransaction) {
            mapped.clear();
            changes.reached(position.toString());
        }
    }

    private void statement(Event event) {
        event.skip(8);
        int nameLength = event.next();
        event.skip(2);
        event.skip((int) event.number(2));
        String current = event.text(nameLength);
        event.skip(1);
        String sql = event.text(event.left());
        if (sql.startsWith("XA START ")) {
            xid = sql.substring("XA START ".length());
        } else if (sql.startsWith("XA COMMIT ") || sql.startsWith("XA ROLLBACK ")) {
            prepared.remove(sql.substring(sql.indexOf("X'")));
        }
        if (sql.equals("BEGIN") || sql.startsWith("XA START")) {
            inTransaction = true;
        } else if (sql.equals("COMMIT") || sql.equals("ROLLBACK") || sql.startsWith("XA COMMIT")) {
            inTransaction = false;
        } else if (isOurs(current)
                || sql.toLowerCase(Locale.ROOT).contains(database.toLowerCase(Locale.ROOT))) {
            follow(sql, current);
        }
    }

    private void follow(String sql, String current) {
        List<String> named =
                tables.keySet().stream()
                        .filter(name -> hasBegun(tables.get(name)) && Ddl.mayChange(sql, name))
                        .collect(Collectors.toList());
        if (named.isEmpty()) {
            return;
        }
        Map<String, Layout> before = new HashMap<>();
        named.stream()
                .filter(name -> !tables.get(name).layout.columns.isEmpty())
                .forEach(name -> before.put(name, tables.get(name).layout));
        Map<String, Layout> after = Ddl.after(sql, current, database, before, named, foldsCase);
        named.forEach(name -> setLayout(tables.get(name), after.get(name)));
    }

    private void map(Event event) throws SQLException {
        long id = event.number(6);
        event.skip(2);
        String schema = event.text(event.next());
        event.skip(1);
        Followed table = tables.get(event.text(event.next()));
        event.skip(1);
        if (table == null || !isOurs(schema) || !hasBegun(table)) {
            mapped.remove(id);
            return;
        }
        byte[] bytes = event.take(event.left());
        if (!Arrays.equals(bytes, table.map)) {
            TableMap map = new TableMap(new Event(bytes, 0, bytes.length));
            if (!table.layout.fits(map)) {
                setLayout(
                        table,
                        catalog.layouts(Collections.singleton(table.plan.name))
                                .get(table.plan.name));
            }
            if (!table.layout.fits(map)) {
                throw unreadable(
                        "rows of `"
                                + table.plan.name
                                + "` with other columns than its DDL gave it, and than it has now");
            }
            table.decoder = new RowDecoder(table.plan, map, table.layout, charsets, labels);
            table.map = bytes;
        }
        mapped.put(id, table);
    }

    private void rows(int type, Event event) throws SQLException {
        Followed table = mapped.get(event.number(6));
        if (table == null) {
            return;
        }
        if (type == PARTIAL_UPDATE) {
            throw unreadable(
                    "a partial update of JSON in `"
                            + table.plan.name
                            + "`. Empty binlog_row_value_options");
        }
        event.skip(2);
        if (type >= WRITE) {
            event.skip((int) event.number(2) - 2);
        }
        int width = event.packed();
        boolean isUpdate = type == UPDATE || type == OLD_UPDATE;
        BitSet first = event.bits(width);
        BitSet second = isUpdate ? event.bits(width) : null;
        while (event.left() > 0) {
            if (isUpdate) {
                changes.update(
                        table.plan,
                        table.decoder.row(event, first, true),
                        table.decoder.row(event, second, false));
            } else if (type == WRITE || type == OLD_WRITE) {
                changes.insert(table.plan, table.decoder.row(event, first, false));
            } else {
                changes.delete(table.plan, table.decoder.row(event, first, true));
            }
        }
    }

    /** Null is one with no columns, which no rows fit: the source is asked when the next come. */
    private void setLayout(Followed table, Layout layout) {
        table.layout = layout == null ? new Layout() : layout;
        table.map = null;
        changes.layout(table.plan, Json.write(table.layout));
    }

    private boolean hasBegun(Followed table) {
        if (table.since != null && BinlogPosition.ORDER.compare(position, table.since) > 0) {
            table.since = null;
        }
        return table.since == null;
    }

    private boolean isOurs(String schema) {
        return foldsCase ? schema.equalsIgnoreCase(database) : schema.equals(database);
    }

    private IllegalStateException unreadable(String what) {
        return new IllegalStateException(
                "Before "
                        + position
                        + ", the log has "
                        + what
                        + ". The stream cannot pass it: run `flinkcdc resync`.");
    }
}
