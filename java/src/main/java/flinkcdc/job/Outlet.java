package flinkcdc.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.write.Change;
import flinkcdc.write.Refusal;
import flinkcdc.write.Writer;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;

/**
 * What leaves the job's source: reports, and the rows for a target that has a connector. A record
 * is a table's place in the plan, whether it is a delete, and the cells.
 */
final class Outlet implements Writer {
    static final TypeInformation<Tuple3<Integer, Boolean, byte[][]>> TYPE =
            Types.TUPLE(
                    Types.INT,
                    Types.BOOLEAN,
                    Types.OBJECT_ARRAY(Types.PRIMITIVE_ARRAY(Types.BYTE)));
    static final int REPORT = -1;

    private final Object checkpointLock;
    private final Consumer<Tuple3<Integer, Boolean, byte[][]>> output;
    private boolean isShut;

    Outlet(Object checkpointLock, Consumer<Tuple3<Integer, Boolean, byte[][]>> output) {
        this.checkpointLock = checkpointLock;
        this.output = output;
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

    /** No checkpoint is taken meanwhile. */
    void withCheckpointsHeldBack(Runnable work) {
        synchronized (checkpointLock) {
            work.run();
        }
    }

    void shut() {
        synchronized (checkpointLock) {
            isShut = true;
        }
    }

    private void emit(int table, boolean isDelete, byte[][] cells) {
        synchronized (checkpointLock) {
            if (isShut) {
                throw new CancellationException();
            }
            output.accept(Tuple3.of(table, isDelete, cells));
        }
    }
}
