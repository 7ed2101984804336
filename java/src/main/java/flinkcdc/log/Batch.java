package flinkcdc.log;

import flinkcdc.write.Change;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Changes of the log that are written together. */
final class Batch {
    final List<Change> changes = new ArrayList<>();
    final Map<String, String> layouts = new HashMap<>();

    /** By table, why. */
    final Map<String, String> toCopy = new HashMap<>();

    /** By their foreign key and its effect. */
    final Map<List<Object>, Cascade> cascades = new LinkedHashMap<>();

    /** By table. With any, it is the run's last batch. */
    final Map<String, Alteration> alterations = new HashMap<>();

    final List<String> heartbeats = new ArrayList<>();
    long bytes;
    String columnsKnownAt;

    /** Null unless it ends where a transaction does. */
    String position;

    /** When the source committed its first change; 0 if it has none. */
    long committedAt;

    boolean isEmpty() {
        return position == null && changes.isEmpty() && cascades.isEmpty();
    }
}
