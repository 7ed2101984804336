package flinkcdc.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.StringJoiner;
import java.util.stream.Stream;

/** Plans for tests. */
public final class Plans {
    private Plans() {}

    /** Each table has the key `id`, and one more column with these JSON fields. */
    public static Plan of(String column, String... tables) {
        StringJoiner all = new StringJoiner(",");
        for (String table : tables) {
            all.add(
                    "{'name':'"
                            + table
                            + "','target':'"
                            + table
                            + "','key':[{'column':'id'}],'columns':[{'name':'id','target':'id','kind':'integer'},{'name':'v','target':'v',"
                            + column
                            + "}]}");
        }
        return Plan.parse(
                ("{'version':1,'start':'100','tables':[" + all + "]}").replace('\'', '"'));
    }

    public static byte[][] row(String... cells) {
        return Stream.of(cells)
                .map(cell -> cell == null ? null : cell.getBytes(UTF_8))
                .toArray(byte[][]::new);
    }
}
