package flinkcdc.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.write.Change;
import flinkcdc.write.Refusal;
import flinkcdc.write.Writer;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.BiConsumer;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.functions.source.SourceFunction;

/**
 * What leaves the job's source: reports, and the rows for a target that has a connector. A record
 * is a table's place in the plan, whether it is a delete, and the cells.
 */
@SuppressWarnings("deprecation") // See MirrorSource.
final class Outlet implements Writer {
    static final TypeInformation<Tuple3<Integer, Boolean, byte[][]>> TYPE =
            Types.TUPLE(
                    Types.INT,
                    Types.BOOLEAN,
                    Types.OBJECT_ARRAY(Types.PRIMITIVE_ARRAY(Types.BYTE)));
    static final int REPORT = -1;

    private final SourceFunction.SourceContext<Tuple3<Integer, Boolean, byte[][]>> context;
    private boolean isShut;

    Outlet(SourceFunction.SourceContext<Tuple3<Integer, Boolean, byte[][]>> context) {
        this.context = context;
    }

    @Override
    public void apply(List<Change> changes, BiConsumer<Change, Refusal> refused) {
        changes.forEach(change -> emit(change.table.place, change.isDelete, change.row));
    }

    @Override
    public void copy(List<Change> rows, BiConsumer<Change, Refusal> refused) {
        apply(rows, refused);
    }

    void report(String json) {
        emit(REPORT, false, new byte[][] {json.getBytes(UTF_8)});
    }

    void shut() {
        synchronized (context.getCheckpointLock()) {
            isShut = true;
        }
    }

    private void emit(int table, boolean isDelete, byte[][] cells) {
        synchronized (context.getCheckpointLock()) {
            if (isShut) {
                throw new CancellationException();
            }
            context.collect(Tuple3.of(table, isDelete, cells));
        }
    }
}
