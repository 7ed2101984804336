package flinkcdc.engines.mysql;

import flinkcdc.log.Alteration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What an ALTER TABLE does to columns and their values, beyond what its layouts show. */
final class Alterations {
    private static final String NAME =
            "(`(?:[^`]|``)++`|\"(?:[^\"]|\"\")++\"|[\\w$\\x80-\\uFFFF]++)";
    private static final Pattern TOKEN =
            Pattern.compile(
                    "(?s)`(?:[^`]|``)*+`|\"(?:[^\"]|\"\")*+\"|('(?:[^'\\\\]|\\\\.)*+'|/\\*[^!].*?\\*/|(?:--\\s|#)[^\\n]*+)");
    private static final Pattern RENAME =
            Pattern.compile(
                    "(?i)\\b(?:RENAME\\s+COLUMN\\b\\s*"
                            + NAME
                            + "\\s*TO\\b|CHANGE\\b\\s*(?:COLUMN\\b\\s*)?+"
                            + NAME
                            + ")\\s*"
                            + NAME);
    private static final Pattern DROP =
            Pattern.compile("(?i)\\bDROP\\b\\s*(?:COLUMN\\b\\s*)?+" + NAME);
    private static final Pattern FILLS =
            Pattern.compile(
                    "(?i)\\b(?:DEFAULT\\b(?!\\s+NULL\\b)|NOT\\s+NULL\\b|AS\\s*\\(|AUTO_INCREMENT\\b|SERIAL\\b)");
    private static final Pattern COMPUTES = Pattern.compile("(?i)\\bAS\\s*\\(");
    private static final Pattern CONVERTS = Pattern.compile("(?i)\\b(?:MODIFY|CHANGE|CONVERT)\\b");

    private Alterations() {}

    /** `after` is null if the statement replaces the table, or could not be parsed. */
    static Alteration of(String statement, Layout before, Layout after, BinlogPosition position) {
        String words = withoutTexts(statement);
        Alteration alteration = new Alteration();
        boolean isTold = after != null && !before.columns.isEmpty();
        alteration.before = isTold ? before.names() : null;
        alteration.after = isTold ? after.names() : null;
        alteration.fillsNewColumns = !isTold || FILLS.matcher(words).find();
        alteration.renames = renames(words);
        if (CONVERTS.matcher(words).find()) {
            alteration.convertsAt = position.toString();
            alteration.rewritesValues = COMPUTES.matcher(words).find();
        }
        for (Matcher drop = DROP.matcher(words); isTold && drop.find(); ) {
            // Dropped, and added again.
            alteration.rewritesValues |= after.has(unquoted(drop.group(1)));
        }
        return alteration;
    }

    /** Whether a column takes the name that another loses. */
    static boolean swapsNames(String statement) {
        Map<String, String> renames = renames(withoutTexts(statement));
        renames.entrySet().removeIf(rename -> rename.getKey().equalsIgnoreCase(rename.getValue()));
        return renames.values().stream()
                .anyMatch(to -> renames.keySet().stream().anyMatch(to::equalsIgnoreCase));
    }

    private static Map<String, String> renames(String words) {
        Map<String, String> renames = new LinkedHashMap<>();
        for (Matcher rename = RENAME.matcher(words); rename.find(); ) {
            renames.put(
                    unquoted(rename.group(rename.group(1) != null ? 1 : 2)),
                    unquoted(rename.group(3)));
        }
        return renames;
    }

    /** Whether it can have done anything to the columns. */
    static boolean isOfColumns(Alteration alteration) {
        return alteration.after == null
                || !alteration.after.equals(alteration.before)
                || !alteration.renames.isEmpty()
                || alteration.convertsAt != null
                || alteration.rewritesValues;
    }

    @SuppressWarnings("JdkObsolete") // Java 8 has no other way.
    private static String withoutTexts(String statement) {
        StringBuffer words = new StringBuffer();
        Matcher token = TOKEN.matcher(statement);
        while (token.find()) {
            token.appendReplacement(
                    words,
                    token.group(1) == null ? "$0" : token.group().startsWith("'") ? "''" : " ");
        }
        return token.appendTail(words).toString();
    }

    private static String unquoted(String name) {
        String quote = name.substring(0, 1);
        return "`\"".contains(quote)
                ? name.substring(1, name.length() - 1).replace(quote + quote, quote)
                : name;
    }
}
