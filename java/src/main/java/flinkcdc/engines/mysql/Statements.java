package flinkcdc.engines.mysql;

import java.util.Locale;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a statement in the log may have done to rows, which the log then does not have. */
final class Statements {
    private static final String GAP = "(?:\\s|/\\*[^!].*?\\*/|/\\*!\\d*|\\*/|(?:--|#)[^\\n]*\\n)*+";
    private static final String NAME = "(`(?:[^`]|``)++`|\"[^\"]++\"|[\\w$\\x80-\\uFFFF]++)";
    private static final Pattern WRITES =
            beginning("(?:INSERT|REPLACE|UPDATE|DELETE|LOAD|WITH|SELECT|DO|CALL)\\b");
    private static final Pattern INSERTS_INTO =
            beginning("(?:INSERT|REPLACE)\\s+(?:IGNORE\\s+)?INTO\\s*" + NAME + "\\s*\\.");
    private static final Pattern TRUNCATES = beginning("TRUNCATE\\b");
    private static final Pattern RENAMES = beginning("RENAME\\b");
    private static final Pattern ALTERS = beginning("ALTER\\b");
    private static final Pattern ALTERS_TABLE =
            beginning(
                    "ALTER"
                            + GAP
                            + "(?:(?:ONLINE|IGNORE)\\b"
                            + GAP
                            + ")*TABLE\\b"
                            + GAP
                            + "(?:IF\\s+EXISTS\\b"
                            + GAP
                            + ")?(?:"
                            + NAME
                            + "\\s*\\.\\s*)?"
                            + NAME);
    private static final Pattern DROPS_A_DATABASE =
            beginning(
                    "(?:DROP|CREATE\\s+OR\\s+REPLACE)"
                            + GAP
                            + "(?:DATABASE|SCHEMA)\\b"
                            + GAP
                            + "(?:IF\\s+EXISTS\\b"
                            + GAP
                            + ")?"
                            + NAME);
    private static final Pattern DROPS_A_KEY =
            Pattern.compile("(?is)\\bDROP" + GAP + "(?:FOREIGN|CONSTRAINT)\\b");
    private static final Pattern MOVES_ROWS =
            Pattern.compile(
                    "(?is)\\b(?:(?:DROP|TRUNCATE|EXCHANGE|DISCARD|IMPORT|REORGANIZE)"
                            + GAP
                            + "(?:PARTITION|TABLESPACE)|ALTER"
                            + GAP
                            + "IGNORE)\\b");

    private static final Pattern REPLACES = beginning("CREATE\\s+OR\\s+REPLACE\\s+TABLE\\b");
    private static final Pattern SETS_FIRST =
            beginning("SET\\s+STATEMENT\\b(?:'[^']*+'|[^'])*?\\bFOR\\b(?:\\s*\\*/)?");
    private static final Pattern OF_CHARSETS =
            Pattern.compile("(?i)\\b(?:CHAR(?:ACTER)?\\s*SET|COLLATE)\\b");

    private Statements() {}

    /** A statement of MariaDB's, without its own kind of comment and the settings before it. */
    static String plain(String statement) {
        String text = statement.replaceAll("/\\*M!\\d*", "/*! ");
        Matcher settings = SETS_FIRST.matcher(text);
        return settings.lookingAt() ? text.substring(settings.end()) : text;
    }

    static boolean replacesATable(String statement) {
        return REPLACES.matcher(statement).lookingAt();
    }

    static boolean namesACharset(String statement) {
        return OF_CHARSETS.matcher(statement).find();
    }

    /**
     * Whether it is DML. One that only inserts into another database, as pt-table-checksum does, is
     * not counted.
     */
    static boolean writesRows(String statement, Predicate<String> isOurDatabase) {
        Matcher insert = INSERTS_INTO.matcher(statement);
        return insert.lookingAt()
                ? isOurDatabase.test(unquoted(insert.group(1)))
                : WRITES.matcher(statement).lookingAt();
    }

    /**
     * Of DDL: what it is, in words, if it changes the rows of a table that it names. Otherwise
     * null.
     */
    static String replacesRows(String statement) {
        if (TRUNCATES.matcher(statement).lookingAt()) {
            return "a TRUNCATE";
        }
        if (replacesATable(statement)) {
            return "a CREATE OR REPLACE TABLE";
        }
        if (RENAMES.matcher(statement).lookingAt()) {
            return "a RENAME TABLE";
        }
        if (ALTERS.matcher(statement).lookingAt() && DROPS_A_KEY.matcher(statement).find()) {
            // A job that is behind has not known of it.
            return "an ALTER TABLE that drops a constraint, which may have cascaded";
        }
        boolean movesRows =
                ALTERS.matcher(statement).lookingAt() && MOVES_ROWS.matcher(statement).find();
        return movesRows ? "an ALTER TABLE that moves whole partitions or drops rows" : null;
    }

    /** Whether the table's name is a word of it. */
    static boolean names(String statement, String table) {
        String text = statement.toLowerCase(Locale.ROOT);
        String name = table.toLowerCase(Locale.ROOT);
        String quoted = name.replace("`", "``");
        if (!text.contains(name) && !text.contains(quoted)) {
            return false;
        }
        String whole =
                "(?<![\\w$])(" + Pattern.quote(name) + "|" + Pattern.quote(quoted) + ")(?![\\w$])";
        return Pattern.compile(whole).matcher(text).find();
    }

    /** Whether it is an ALTER TABLE of that one, and does not only name it. */
    static boolean alters(
            String statement, String current, Predicate<String> isOurDatabase, String table) {
        Matcher alter = ALTERS_TABLE.matcher(statement);
        return alter.lookingAt()
                && isOurDatabase.test(alter.group(1) == null ? current : unquoted(alter.group(1)))
                && unquoted(alter.group(2)).equalsIgnoreCase(table);
    }

    static boolean dropsDatabase(String statement, Predicate<String> isOurDatabase) {
        Matcher drop = DROPS_A_DATABASE.matcher(statement);
        return drop.lookingAt() && isOurDatabase.test(unquoted(drop.group(1)));
    }

    private static String unquoted(String name) {
        return name.replaceAll("^[`\"]|[`\"]$", "").replace("``", "`");
    }

    private static Pattern beginning(String words) {
        return Pattern.compile("(?is)" + GAP + words);
    }
}
