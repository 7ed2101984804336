package flinkcdc.engines.oracle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The columns of a statement that LogMiner has written, each with the SQL of its value.
 *
 * <p>The connector's parser tells neither NULL from a column that is missing, nor a call from text
 * that looks like one.
 */
final class RedoStatement {
    /** Of an insert or an update. */
    final Map<String, String> set = new HashMap<>();

    /** Of an update or a delete. */
    final Map<String, String> where = new HashMap<>();

    private final String sql;
    private int at;

    RedoStatement(String sql) {
        this.sql = sql;
        // The table's owner and name.
        name();
        name();
        if (sql.startsWith("insert ")) {
            readInsert();
        } else {
            if (sql.startsWith("update ")) {
                do {
                    readPair(set);
                } while (take(","));
            }
            // Perhaps the table's alias.
            while (at < sql.length() && !sql.startsWith(" where ", at) && set.isEmpty()) {
                at++;
            }
            if (take(" where ")) {
                do {
                    readPair(where);
                } while (take(" and "));
            }
        }
        take(";");
        require(at == sql.length());
    }

    private void readInsert() {
        List<String> names = new ArrayList<>();
        do {
            names.add(name());
        } while (take(","));
        require(take(") values ("));
        for (String name : names) {
            set.put(name, value());
            require(take(set.size() == names.size() ? ")" : ","));
        }
    }

    private void readPair(Map<String, String> values) {
        String name = name();
        if (take(" IS NULL")) {
            values.put(name, "NULL");
        } else {
            require(take(" = "));
            values.put(name, value());
        }
    }

    /** The next one. All are quoted, and none can hold a quote. */
    private String name() {
        int start = sql.indexOf('"', at) + 1;
        int end = sql.indexOf('"', start);
        require(start > 0 && end > 0);
        at = end + 1;
        return sql.substring(start, end);
    }

    private String value() {
        int start = at;
        for (int depth = 0; at < sql.length() && (depth > 0 || !endsValue()); at++) {
            char each = sql.charAt(at);
            if (each == '\'') {
                at = sql.indexOf('\'', at + 1);
                require(at > 0);
            } else if (each == '(') {
                depth++;
            } else if (each == ')') {
                depth--;
            }
        }
        return sql.substring(start, at).trim();
    }

    private boolean endsValue() {
        return ",);".indexOf(sql.charAt(at)) >= 0
                || sql.startsWith(" and ", at)
                || sql.startsWith(" where ", at);
    }

    private boolean take(String text) {
        boolean isThere = sql.startsWith(text, at);
        at += isThere ? text.length() : 0;
        return isThere;
    }

    private static void require(boolean condition) {
        if (!condition) {
            throw new UnreadableRedo("LogMiner's statement has an unknown form");
        }
    }
}
