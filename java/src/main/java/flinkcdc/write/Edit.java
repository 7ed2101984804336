package flinkcdc.write;

import flinkcdc.log.Progress;
import java.util.HashMap;

/** The next progress, in the making. A table that is not touched stays the same object. */
public final class Edit {
    private final Progress before;
    private final Progress after;

    Edit(Progress before) {
        this.before = before;
        after = before.copy();
    }

    public void moveTo(String position) {
        after.position = position;
    }

    @SuppressWarnings("ReferenceEquality")
    public Progress.Table table(String name) {
        if (after.tables == before.tables) {
            after.tables = new HashMap<>(before.tables);
        }
        if (after.tables.get(name) == before.tables.get(name)) {
            after.tables.put(name, before.tables.get(name).copy());
        }
        return after.tables.get(name);
    }

    Progress result() {
        return after;
    }
}
