package flinkcdc.engines.mysql;

import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.UUID;

/** A set of GTIDs, spelled as MySQL does: `UUID:1-5:8,UUID:1-2`. */
final class Gtids {
    /** By server, each run's last number by its first. */
    private final Map<String, NavigableMap<Long, Long>> runs = new TreeMap<>();

    static Gtids parse(String text) {
        Gtids gtids = new Gtids();
        for (String ofServer : text.split(",", -1)) {
            String[] parts = ofServer.trim().split(":", -1);
            for (int at = 1; at < parts.length; at++) {
                String[] ends = parts[at].split("-", -1);
                gtids.add(parts[0], Long.parseLong(ends[0]), Long.parseLong(ends[ends.length - 1]));
            }
        }
        return gtids;
    }

    static String uuid(Event event) {
        return new UUID(event.bigEndian(8), event.bigEndian(8)).toString();
    }

    void add(String server, long first, long last) {
        NavigableMap<Long, Long> own = runs.computeIfAbsent(server, name -> new TreeMap<>());
        long from = first;
        long to = last;
        for (Map.Entry<Long, Long> run = own.floorEntry(to + 1);
                run != null && run.getValue() >= from - 1;
                run = own.floorEntry(to + 1)) {
            from = Math.min(from, run.getKey());
            to = Math.max(to, run.getValue());
            own.remove(run.getKey());
        }
        own.put(from, to);
    }

    boolean has(String server, long number) {
        Map.Entry<Long, Long> run =
                runs.containsKey(server) ? runs.get(server).floorEntry(number) : null;
        return run != null && run.getValue() >= number;
    }

    /** Of a server; 0 if it has none. */
    long last(String server) {
        return runs.containsKey(server) ? runs.get(server).lastEntry().getValue() : 0;
    }

    long count() {
        return runs.values().stream()
                .flatMap(own -> own.entrySet().stream())
                .mapToLong(run -> run.getValue() - run.getKey() + 1)
                .sum();
    }

    @Override
    public String toString() {
        StringBuilder text = new StringBuilder();
        runs.forEach(
                (server, own) -> {
                    text.append(text.length() == 0 ? "" : ",").append(server);
                    own.forEach(
                            (first, last) ->
                                    text.append(':').append(first).append('-').append(last));
                });
        return text.toString();
    }
}
