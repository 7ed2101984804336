package flinkcdc.log;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * How far a mirror has got. Flink's state holds it, and so does a SQL target. Users' savepoints
 * depend on this format. A value is never changed once another thread can see it.
 */
public final class Progress {
    public static final int VERSION = 1;

    public int version = VERSION;

    /** The id of the job that began from empty state. */
    public String origin;

    /** Tells the origin, and what was written of which tables. */
    public String lineage;

    /** How many times a SQL target has recorded the position. */
    public long writes;

    public String position;
    public Map<String, Table> tables = new HashMap<>();

    /** One table's. */
    public static final class Table {
        /** The log's position when it was added. Its copy has all that came before. */
        public String since;

        /** The id of the job that added it. */
        public String addedBy;

        public String layout;
        public boolean copied;

        /** The bound up to which the copy is complete; null at its start. */
        public List<String> through;

        public long rows;

        /** Why it is being copied again. Null for its first copy, and once it is copied. */
        public Cause cause;

        /** Why it has to be copied once more, when this copy has ended. */
        public Cause nextCause;

        /** This copy has yet to delete the target's rows that the source lacks. */
        public boolean mustSweep;

        /** So has the next. */
        public boolean owesSweep;

        /** Changes whenever the target may have got such rows, and the job may not delete them. */
        public String staleAsOf;

        /** More rows were refused than are held. */
        public boolean hasOverflowed;

        /** Those that the target has yet to get. Neither list is changed in place. */
        public List<Alteration> alterations = Collections.emptyList();

        public List<Followed> followed = Collections.emptyList();

        /**
         * Behind a connector: by a column's present name, the hidden one that it is or may be. Null
         * for none, and never changed in place.
         */
        public Map<String, String> movedHidden;

        /** The source's position when it was last asked for the columns' types. */
        public String describedAt;

        /** By key. */
        public Map<String, HeldRow> held = new LinkedHashMap<>();

        public Table copy() {
            Table copy = new Table();
            copy.since = since;
            copy.addedBy = addedBy;
            copy.layout = layout;
            copy.copied = copied;
            copy.through = through;
            copy.rows = rows;
            copy.held = new LinkedHashMap<>(held);
            copy.alterations = alterations;
            copy.followed = followed;
            copy.movedHidden = movedHidden;
            copy.describedAt = describedAt;
            copy.cause = cause;
            copy.nextCause = nextCause;
            copy.mustSweep = mustSweep;
            copy.owesSweep = owesSweep;
            copy.staleAsOf = staleAsOf;
            copy.hasOverflowed = hasOverflowed;
            return copy;
        }

        public void expect(Alteration alteration) {
            alterations = new ArrayList<>(alterations);
            alterations.add(alteration);
        }

        /** A copy that is under way goes on first, so that frequent causes cannot starve it. */
        public void copyAgain(Cause why) {
            owesSweep = true;
            rewrite(why);
        }

        /** The same, where no row has gone. */
        public void rewrite(Cause why) {
            if (nextCause == null || why.after == null) {
                nextCause = why;
            }
            if (copied) {
                endCopy();
            }
        }

        /** Not by the position: a replay can bring stale rows back, and pass the same one. */
        public void leaveSweep() {
            staleAsOf = UUID.randomUUID().toString();
        }

        public void endCopy() {
            cause = nextCause;
            nextCause = null;
            copied = cause == null;
            mustSweep = owesSweep;
            owesSweep = false;
            through = null;
            rows = copied ? rows : 0;
        }
    }

    /** Why the log is not enough for a table. */
    public static final class Cause {
        public String reason;

        /** The target has all that was logged up to this position. Null if that is not known. */
        public String after;

        public static Cause of(String reason, String after) {
            Cause cause = new Cause();
            cause.reason = reason;
            cause.after = after;
            return cause;
        }
    }

    /** A row that the target could not hold. It has no value but the key's. */
    public static final class HeldRow {
        public String table;
        public List<String> key;
        public String column;
        public String error;

        @Override
        public String toString() {
            String place = column == null ? "" : ", column `" + column + "`";
            return "`"
                    + table
                    + "`"
                    + (key.isEmpty() ? "" : ", key (" + String.join(", ", key) + ")")
                    + place
                    + ": "
                    + error;
        }
    }

    public Progress copy() {
        Progress copy = new Progress();
        copy.origin = origin;
        copy.lineage = lineage;
        copy.writes = writes;
        copy.position = position;
        copy.tables = tables;
        return copy;
    }
}
