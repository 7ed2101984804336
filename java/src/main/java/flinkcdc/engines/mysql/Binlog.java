package flinkcdc.engines.mysql;

import flinkcdc.log.Alteration;
import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Makes changes of a binary log's events. */
final class Binlog implements BinlogConnection.Listener {
    private static final int QUERY = 2;
    private static final int ROTATE = 4;
    private static final int XID = 16;
    private static final int LOAD_DATA = 18;
    private static final int TABLE_MAP = 19;
    private static final int INCIDENT = 26;
    private static final int HEARTBEAT = 27;
    private static final int GTID = 33;
    private static final int ANONYMOUS_GTID = 34;
    private static final int PREVIOUS_GTIDS = 35;
    private static final int XA_PREPARE = 38;
    private static final int COMPRESSED = 40;
    private static final int HEARTBEAT_2 = 41;
    private static final int TAGGED_GTID = 42;
    private static final int MARIADB_GTID = 162;
    private static final int COMPRESSED_QUERY = 165;
    private static final int COMPRESSED_WRITE = 166;
    private static final int COMPRESSED_UPDATE = 167;
    private static final int COMPRESSED_DELETE = 168;

    private final Set<String> databases = new HashSet<>();
    private final boolean foldsCase;
    private final Catalog catalog;
    private final Charsets charsets;
    private final Labels labels;
    private final Changes changes;

    /** The XA transactions whose rows the log has brought, and whose end it has not. */
    private final Set<String> prepared;

    /** By a table's database and name. */
    private final Map<List<String>, Mirrored> tables = new HashMap<>();

    private final Map<Long, Mirrored> mapped = new HashMap<>();
    private final PartialRows partialRows;
    private final Parents parents;

    /** By XA transaction, the tables that it has written. */
    private final Map<String, Set<TablePlan>> writtenBy = new HashMap<>();

    private final Place place;

    /** The transaction has been applied from the log of another server. */
    private boolean isRepeated;

    private boolean inTransaction;
    private String xid;

    private static final class Mirrored {
        TablePlan plan;
        BinlogPosition since;
        Layout layout;
        byte[] map;
        RowDecoder decoder;
    }

    Binlog(
            Plan plan,
            Progress from,
            Place place,
            Catalog catalog,
            boolean foldsCase,
            Set<String> prepared,
            Changes changes)
            throws SQLException {
        this.catalog = catalog;
        this.foldsCase = foldsCase;
        this.prepared = prepared;
        this.changes = changes;

        charsets = new Charsets(catalog);
        labels = new Labels(catalog);
        partialRows = new PartialRows(catalog, changes, this::mayReadAgain);
        this.place = place;
        List<Mirrored> unknown = new ArrayList<>();
        for (TablePlan table : plan.tables) {
            Progress.Table known = from.tables.get(table.name);
            Mirrored mirrored = new Mirrored();
            mirrored.plan = table;
            mirrored.since = known.since == null ? null : BinlogPosition.parse(known.since);
            databases.add(folded(table.home));
            tables.put(Arrays.asList(folded(table.home), table.bareName), mirrored);
            if (known.layout == null) {
                unknown.add(mirrored);
            } else {
                mirrored.layout = Json.read(known.layout, Layout.class);
            }
        }
        Map<String, Layout> live =
                catalog.layouts(
                        unknown.stream().map(table -> table.plan).collect(Collectors.toList()));
        for (Mirrored table : unknown) {
            String name = table.plan.name;
            setLayout(table, live.get(name));
            // It may have changed since it was planned.
            if (table.plan.known != null
                    && live.containsKey(name)
                    && !table.plan.known.has(table.layout.names())) {
                changes.alter(table.plan, Alteration.untold());
            }
        }
        parents = new Parents(plan, catalog, this::parentDecoder, changes);
        changes.reached(place.position().toString());
    }

    @Override
    public void accept(int type, long epochSeconds, long next, Event event) throws Exception {
        if (type == HEARTBEAT || type == HEARTBEAT_2) {
            return;
        }
        if (next != 0) {
            place.moveTo(next);
        }
        switch (type) {
            case ROTATE:
                place.rotate(event);
                changes.connected();
                break;
            case PREVIOUS_GTIDS:
                place.learnGtids(event);
                break;
            case GTID:
            case ANONYMOUS_GTID:
            case TAGGED_GTID:
                // It is written at the commit, while the other events have their statements' times.
                changes.committedAt(epochSeconds * 1000);
                isRepeated = type == GTID && !place.begin(event);
                if (type != GTID) {
                    place.loseGtids();
                }
                return;
            case MARIADB_GTID:
                changes.committedAt(epochSeconds * 1000);
                begin(new MariaDbStart(event));
                return;
            case QUERY:
            case COMPRESSED_QUERY:
                statement(event, 0, type == COMPRESSED_QUERY);
                break;
            case COMPRESSED_WRITE:
            case COMPRESSED_UPDATE:
            case COMPRESSED_DELETE:
                rows(new RowsEvent(type - COMPRESSED_WRITE + RowsEvent.OLD_WRITE, event, true));
                break;
            case LOAD_DATA:
                // Its file's id and the place of its name.
                statement(event, 13, false);
                break;
            case TABLE_MAP:
                inTransaction = true;
                map(event);
                break;
            case RowsEvent.OLD_WRITE:
            case RowsEvent.OLD_UPDATE:
            case RowsEvent.OLD_DELETE:
            case RowsEvent.WRITE:
            case RowsEvent.UPDATE:
            case RowsEvent.DELETE:
            case RowsEvent.PARTIAL_UPDATE:
                rows(new RowsEvent(type, event, false));
                break;
            case XA_PREPARE:
                boolean commitsAtOnce = event.next() != 0;
                if (!commitsAtOnce) {
                    prepared.add(xid);
                    partialRows.leaveToACopy();
                } else {
                    writtenBy.remove(xid);
                }
                xid = null;
                inTransaction = false;
                break;
            case XID:
                inTransaction = false;
                break;
            case COMPRESSED:
                Compressed.unpack(event, this);
                break;
            case INCIDENT:
                copyAgain(tables.values(), "a note in the log that changes are missing from it");
                break;
            default:
                break;
        }
        if (!inTransaction) {
            mapped.clear();
            parents.endOfTransaction();
            partialRows.read();
            changes.reached(place.position().toString());
        }
    }

    private void begin(MariaDbStart start) {
        inTransaction = start.isTransaction;
        xid = start.xid;
        if (xid != null) {
            writtenBy.put(xid, new HashSet<>());
        }
    }

    private void statement(Event event, int moreOfAHeader, boolean isCompressed)
            throws SQLException {
        event.skip(8);
        int nameLength = event.next();
        event.skip(2);
        event.skip((int) event.number(2) + moreOfAHeader);
        String current = event.text(nameLength);
        event.skip(1);
        Event text = isCompressed ? Compressed.inflated(event) : event;
        String logged = text.text(text.left());
        String sql = catalog.isMariaDb() ? Statements.plain(logged) : logged;
        if (sql.startsWith("XA START ")) {
            xid = sql.substring("XA START ".length());
            writtenBy.put(xid, new HashSet<>());
        } else if (sql.startsWith("XA COMMIT ") || sql.startsWith("XA ROLLBACK ")) {
            endOfXa(sql.substring(sql.indexOf("X'")), sql.startsWith("XA ROLLBACK "));
        }
        if (sql.equals("BEGIN") || sql.startsWith("XA START")) {
            inTransaction = true;
        } else if (sql.equals("COMMIT") || sql.equals("ROLLBACK") || sql.startsWith("XA COMMIT")) {
            inTransaction = false;
        } else if (!isRepeated
                && (isOurs(current)
                        || databases.stream().anyMatch(name -> Statements.names(sql, name)))) {
            if (Statements.writesRows(sql, this::isOurs)) {
                followText(sql, current);
            } else {
                follow(sql, current);
            }
        }
    }

    /**
     * Its rows were applied when it was prepared. Which they were is not known if that was in an
     * earlier run.
     */
    private void endOfXa(String ended, boolean isRolledBack) {
        Set<TablePlan> written = writtenBy.remove(ended);
        prepared.remove(ended);
        if (isRolledBack) {
            copyAgain(
                    written == null
                            ? tables.values()
                            : those(table -> written.contains(table.plan)),
                    "an XA ROLLBACK");
        }
    }

    /**
     * Through a view, a function or a trigger, it may have written tables that it does not name.
     */
    private void followText(String sql, String current) throws SQLException {
        List<Mirrored> named = namedIn(sql, current);
        boolean reachesAll = named.isEmpty() || catalog.hasTriggers(databases);
        copyAgain(reachesAll ? tables.values() : named, "a statement that was logged as text");
        parents.mayHaveCascaded(key -> Statements.names(sql, key.parent));
    }

    private List<Mirrored> namedIn(String sql, String current) {
        return those(
                table ->
                        Statements.names(sql, table.plan.bareName)
                                && (isIn(table, current)
                                        || Statements.names(sql, table.plan.home)));
    }

    private List<Mirrored> those(Predicate<Mirrored> wanted) {
        return tables.values().stream().filter(wanted).collect(Collectors.toList());
    }

    private void copyAgain(Collection<Mirrored> some, String reason) {
        for (Mirrored table : some) {
            if (hasBegun(table)) {
                changes.copyAgain(table.plan, reason);
                noteForXa(table.plan);
            }
        }
    }

    private void noteForXa(TablePlan table) {
        if (xid != null && writtenBy.containsKey(xid)) {
            writtenBy.get(xid).add(table);
        }
    }

    private void follow(String sql, String current) throws SQLException {
        if (Statements.dropsDatabase(sql, this::isOurs)) {
            List<Mirrored> dropped =
                    those(
                            table ->
                                    hasBegun(table)
                                            && Statements.dropsDatabase(
                                                    sql, name -> isIn(table, name)));
            copyAgain(dropped, "a DROP DATABASE");
            dropped.forEach(table -> setLayout(table, null));
        }
        String replacing = Statements.replacesRows(sql);
        if (replacing != null) {
            copyAgain(namedIn(sql, current), replacing);
        }
        if (Ddl.isOfTables(sql)) {
            parents.afterDdl(sql);
            Map<String, List<Mirrored>> byDatabase =
                    namedIn(sql, current).stream()
                            .filter(this::hasBegun)
                            .collect(Collectors.groupingBy(table -> table.plan.home));
            for (List<Mirrored> named : byDatabase.values()) {
                followColumns(sql, current, named);
            }
        }
    }

    /** The tables are of one database. */
    private void followColumns(String sql, String current, List<Mirrored> named)
            throws SQLException {
        Map<String, Layout> before = new HashMap<>();
        named.stream()
                .filter(table -> !table.layout.columns.isEmpty())
                .forEach(table -> before.put(table.plan.bareName, table.layout));
        List<String> names =
                named.stream().map(table -> table.plan.bareName).collect(Collectors.toList());
        Map<String, Layout> after =
                Ddl.after(sql, current, named.get(0).plan.home, before, names, foldsCase);
        for (Mirrored table : named) {
            String name = table.plan.bareName;
            Layout was = table.layout;
            boolean isOwn =
                    Statements.alters(sql, current, database -> isIn(table, database), name);
            // The parser loses a column where two swap their names.
            boolean isUnread =
                    isAhead(table)
                            || (isOwn && Alterations.swapsNames(sql))
                            || Statements.replacesATable(sql);
            // Nor does it know the database's character set, or follow a change of the table's.
            isUnread |=
                    (was.columns.isEmpty() || (isOwn && Statements.namesACharset(sql)))
                            && !catalog.logsCharsets();

            Layout now = isUnread ? null : after.get(name);
            if (now == null) {
                changes.copyAgain(
                        table.plan, "DDL that drops or replaces it, or that the job cannot read");
            }
            boolean bringsOneBack =
                    now != null
                            && table.plan.columns.stream()
                                    .anyMatch(
                                            column ->
                                                    now.has(column.name) && !was.has(column.name));
            Alteration alteration = Alterations.of(isOwn ? sql : "", was, now, place.position());
            if (table.plan.known != null ? Alterations.isOfColumns(alteration) : bringsOneBack) {
                changes.alter(table.plan, alteration);
            }
            setLayout(table, now != null ? now : liveLayout(table.plan));
        }
    }

    /** The table must be copied again. */
    private Layout liveLayout(TablePlan table) throws SQLException {
        catalog.awaitLogged();
        Layout layout = catalog.layout(table);
        if (layout != null) {
            layout.skipsRows = true;
        }
        return layout;
    }

    private boolean isAhead(Mirrored table) {
        Layout layout = table.layout;
        if (layout.asOf != null
                && place.position().isPast(BinlogPosition.parse(layout.asOf), false)) {
            layout.asOf = null;
        }
        return layout.asOf != null;
    }

    /** Whether a row that is read by its key is all that the log has left out. */
    private boolean mayReadAgain(TablePlan table, boolean isGone) throws SQLException {
        if (isGone && parents.isChild(table)) {
            return false;
        }
        Layout live = table.hidesAny() ? catalog.layout(table) : null;
        return live == null || live.names().equals(at(table.home, table.bareName).layout.names());
    }

    private void map(Event event) throws SQLException {
        long id = event.number(6);
        event.skip(2);
        String schema = event.text(event.next());
        event.skip(1);
        String name = event.text(event.next());
        Mirrored table = at(schema, name);
        event.skip(1);
        if (!isRepeated && parents.has(schema, name)) {
            parents.map(id, schema, name, event.fork().take(event.left()));
        }
        if (table == null || !hasBegun(table)) {
            mapped.remove(id);
            return;
        }
        byte[] bytes = event.take(event.left());
        TableMap map =
                Arrays.equals(bytes, table.map)
                        ? null
                        : new TableMap(new Event(bytes, 0, bytes.length), catalog.isMariaDb());
        boolean isSkipped = isAhead(table) && table.layout.skipsRows;
        if (!isSkipped && map != null && !table.layout.fits(map)) {
            changes.copyAgain(
                    table.plan,
                    "changes that were logged with columns which the job does not know");
            setLayout(table, liveLayout(table.plan));
            if (table.plan.known != null
                    && !table.layout.columns.isEmpty()
                    && !table.plan.known.has(table.layout.names())) {
                changes.alter(table.plan, Alteration.untold());
            }
            isSkipped = true;
        }
        if (isSkipped) {
            noteForXa(table.plan);
            mapped.remove(id);
            return;
        }
        if (map != null) {
            table.decoder = new RowDecoder(table.plan, map, table.layout, charsets, labels);
            table.map = bytes;
        }
        mapped.put(id, table);
        noteForXa(table.plan);
    }

    private void rows(RowsEvent event) throws SQLException {
        parents.rows(event, xid == null);
        Mirrored table = mapped.get(event.table);
        if (table == null) {
            return;
        }
        if (table.plan.isKeyless()
                && event.before != null
                && !table.decoder.isWhole(event.before)) {
            changes.copyAgain(table.plan, "changes that were logged without all their columns");
            return;
        }
        boolean isWhole =
                event.after == null || (!event.isPartial && table.decoder.isWhole(event.after));
        event.forEach(
                table.decoder,
                !isWhole,
                (before, after) -> {
                    if (after == null) {
                        changes.delete(table.plan, before);
                    } else if (!isWhole) {
                        partialRows.add(table.plan, before, after);
                    } else if (before == null) {
                        changes.insert(table.plan, after);
                    } else {
                        changes.update(table.plan, before, after);
                    }
                });
    }

    private RowDecoder parentDecoder(TablePlan columns, TableMap map) throws SQLException {
        Mirrored table = at(columns.home, columns.bareName);
        if (table != null && table.layout.skipsRows && isAhead(table)) {
            return null;
        }
        Layout layout =
                table != null && hasBegun(table) && table.layout.fits(map)
                        ? table.layout
                        : catalog.layout(columns);
        boolean isKnown =
                layout != null
                        && layout.fits(map)
                        && columns.columns.stream().allMatch(column -> layout.has(column.name));
        return isKnown ? new RowDecoder(columns, map, layout, charsets, labels) : null;
    }

    /** Null is one with no columns, which no rows fit: the source is asked when the next come. */
    private void setLayout(Mirrored table, Layout layout) {
        table.layout = layout == null ? new Layout() : layout;
        table.map = null;
        changes.layout(table.plan, Json.write(table.layout));
    }

    private boolean hasBegun(Mirrored table) {
        if (table.since != null && place.position().isPast(table.since, false)) {
            table.since = null;
        }
        return table.since == null && !isRepeated;
    }

    private boolean isOurs(String schema) {
        return databases.contains(folded(schema));
    }

    private boolean isIn(Mirrored table, String schema) {
        return folded(table.plan.home).equals(folded(schema));
    }

    /** Null if it is not mirrored. */
    private Mirrored at(String schema, String name) {
        return tables.get(Arrays.asList(folded(schema), name));
    }

    private String folded(String schema) {
        return foldsCase ? schema.toLowerCase(Locale.ROOT) : schema;
    }
}
