package flinkcdc.plan;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** What the job needs to follow changes of columns, as `model/job_plan.py` describes it. */
public final class Following {
    public String onNewColumn;
    public Catalog source;

    /** Null for one behind a connector, which the job cannot alter. */
    public Catalog target;

    /** How one database describes its columns, and what their types mean. */
    public static final class Catalog {
        public String query;
        public boolean foldsCase;
        public boolean logsGenerated;
        public List<TypeRule> types;

        /** Equal for two spellings of one name. */
        public String key(String name) {
            return foldsCase ? name.toLowerCase(Locale.ROOT) : name;
        }
    }

    /** What the planner makes of a sample column, and so of all that match and are no larger. */
    public static final class TypeRule {
        public String pattern;
        public Described sample;
        public ColumnPlan.Kind kind;
        public Long size;
        public Integer scale;
        public String family;
        public ColumnPlan plan;
        public String definition;
    }

    /** One table's. */
    public static final class Schema {
        public List<Described> columns;
        public List<String> hidden;
        public List<String> onceHidden;
        public boolean renamesInTarget;
        public int followed;

        /** Whether these are its columns' names. */
        public boolean has(Collection<String> names) {
            return columns.stream()
                    .map(column -> column.name)
                    .collect(Collectors.toSet())
                    .equals(new HashSet<>(names));
        }
    }
}
