package flinkcdc.engines.mysql;

import io.debezium.connector.mysql.antlr.MySqlAntlrDdlParser;
import io.debezium.relational.Column;
import io.debezium.relational.ColumnEditor;
import io.debezium.relational.Table;
import io.debezium.relational.TableEditor;
import io.debezium.relational.TableId;
import io.debezium.relational.Tables;
import java.util.Collection;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Follows tables' layouts through the log's DDL, with the parser that Flink CDC has from Debezium.
 */
final class Ddl {
    private static final Pattern OF_TABLES =
            Pattern.compile(
                    "(?is)(\\s|/\\*[^!].*?\\*/|/\\*!\\d*|(--|#)[^\\n]*\\n)*+(ALTER|CREATE|DROP|RENAME)\\b.{0,200}?\\bTABLES?\\b.*");

    /** Leads a label that is known exactly, so that it passes the parser as it is. */
    private static final String EXACT = "\0";

    private Ddl() {}

    /** Spares the parser, which is slow to start, most statements. */
    static boolean mayChange(String statement, String table) {
        return Statements.names(statement, table) && isOfTables(statement);
    }

    static boolean isOfTables(String statement) {
        return OF_TABLES.matcher(statement).matches();
    }

    /** Leaves out a table that is gone, or of which the statement does not tell enough. */
    static Map<String, Layout> after(
            String statement,
            String current,
            String database,
            Map<String, Layout> before,
            Collection<String> names,
            boolean foldsCase) {
        Tables tables = new Tables(foldsCase);
        before.forEach(
                (name, layout) ->
                        tables.overwriteTable(
                                toDebezium(new TableId(database, null, name), layout)));
        MySqlAntlrDdlParser parser = new MySqlAntlrDdlParser();
        parser.setCurrentSchema(current);
        Map<String, Layout> after = new HashMap<>();
        try {
            parser.parse(statement, tables);
        } catch (RuntimeException beyondItsGrammar) {
            return after;
        }
        for (String name : names) {
            Table table = tables.forTable(new TableId(database, null, name));
            if (table != null) {
                after.put(name, layoutOf(table));
            }
        }
        return after;
    }

    static Layout layoutOf(Table table) {
        Layout layout = new Layout();
        layout.charset = table.defaultCharsetName();
        for (Column parsed : table.columns()) {
            Layout.Column column = new Layout.Column();
            String type = parsed.typeName().toUpperCase(Locale.ROOT);
            column.name = parsed.name().replace("``", "`");
            column.unsigned =
                    type.contains("UNSIGNED") || type.contains("ZEROFILL") || type.equals("SERIAL");
            if (type.contains("CHAR") || type.contains("TEXT") || type.equals("LONG")) {
                column.charset =
                        parsed.charsetName() != null ? parsed.charsetName() : layout.charset;
            }
            if (type.startsWith("ENUM") || type.startsWith("SET")) {
                column.labels =
                        parsed.enumValues().stream().map(Ddl::label).collect(Collectors.toList());
            }
            layout.columns.add(column);
        }
        return layout;
    }

    /**
     * The parser keeps a label's quotes, and may put a backslash before a comma. MySQL drops its
     * trailing spaces.
     */
    private static String label(String parsed) {
        if (parsed.startsWith(EXACT)) {
            return parsed.substring(1);
        }
        if (parsed.regionMatches(true, 0, "x'", 0, 2)) {
            return Labels.parse("x" + parsed.substring(1)).get(0);
        }
        String quote = parsed.substring(0, 1);
        String inner = parsed.substring(1, parsed.length() - 1);
        return Labels.unescape(inner, quote.charAt(0)).replaceFirst(" +\\z", "");
    }

    private static Table toDebezium(TableId id, Layout layout) {
        TableEditor table = Table.editor().tableId(id).setDefaultCharsetName(layout.charset);
        for (Layout.Column column : layout.columns) {
            // Only what `layoutOf` looks at has to come back.
            String type =
                    column.labels != null
                            ? "ENUM"
                            : column.unsigned
                                    ? "INT UNSIGNED"
                                    : column.charset != null ? "VARCHAR" : "INT";
            ColumnEditor editor =
                    Column.editor()
                            .name(column.name.replace("`", "``"))
                            .type(type)
                            .charsetName(column.charset);
            editor.jdbcType(
                    column.charset != null ? java.sql.Types.VARCHAR : java.sql.Types.INTEGER);
            if (column.labels != null) {
                editor.enumValues(
                        column.labels.stream().map(EXACT::concat).collect(Collectors.toList()));
            }
            table.addColumn(editor.create());
        }
        return table.create();
    }
}
