package flinkcdc.log;

import flinkcdc.plan.TablePlan;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** A foreign key through which the source changes a child's rows, and does not log that. */
public final class ForeignKey {
    /** What becomes of the child's rows. */
    public enum Effect {
        NONE,
        CHANGES,
        DELETES
    }

    public String name;
    public String parentHome;
    public String parent;
    public final List<String> parentColumns = new ArrayList<>();
    public String childHome;
    public String child;
    public final List<String> columns = new ArrayList<>();
    public Effect onDelete;
    public Effect onUpdate;

    /** The child's. Null if it is not mirrored, and only passes the cascade on. */
    public TablePlan table;

    /** Those whose parent is this one's child. */
    public final List<ForeignKey> onward = new ArrayList<>();

    /** What this one does, once an earlier one has had that effect on its parent's rows. */
    Effect after(ForeignKey earlier, Effect effect) {
        if (effect == Effect.DELETES) {
            return onDelete;
        }
        return Collections.disjoint(earlier.columns, parentColumns) ? Effect.NONE : onUpdate;
    }
}
