package flinkcdc.write;

import flinkcdc.log.Progress;
import java.sql.SQLException;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;

/** Holds the progress that is committed, which is all that a checkpoint or a report may see. */
public final class Recorder {
    private volatile Progress committed;
    private boolean broken;

    public Recorder(Progress progress) {
        committed = progress;
    }

    public Progress progress() {
        return committed;
    }

    public synchronized void commit(Writer writer, Consumer<Edit> changes) throws SQLException {
        // A later commit could count the chunk of the one that failed as copied.
        if (broken) {
            throw new CancellationException();
        }
        broken = true;
        Edit edit = new Edit(committed);
        changes.accept(edit);
        writer.commit(committed, edit.result());
        committed = edit.result();
        broken = false;
    }
}
