package flinkcdc.log;

import flinkcdc.plan.Described;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A change of columns that the target has got: `Followed` in `model/job_plan.py`. Part of the job's
 * state.
 */
public final class Followed {
    /** Counts a table's changes. A plan says how many of them it has already. */
    public int number;

    public List<String> dropped = new ArrayList<>();
    public Map<String, String> renamed = new LinkedHashMap<>();
    public List<Described> changed = new ArrayList<>();
    public List<Described> added = new ArrayList<>();
    public List<Described> leftOut = new ArrayList<>();

    /** By its new name, what the target calls a renamed or added column that is copied. */
    public Map<String, String> targets = new LinkedHashMap<>();

    public boolean isEmpty() {
        return dropped.isEmpty()
                && renamed.isEmpty()
                && changed.isEmpty()
                && added.isEmpty()
                && leftOut.isEmpty();
    }
}
