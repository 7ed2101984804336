package flinkcdc.follow;

import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.Described;
import flinkcdc.plan.Following;
import flinkcdc.plan.Following.TypeRule;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A column's type, with the planner's rule for it. */
final class Type {
    private static final Pattern LABEL = Pattern.compile("'(?:[^']|'')*+'");
    private static final int BYTES_A_CHARACTER = 4;

    final Described column;
    private final TypeRule rule;
    private final boolean logsGenerated;

    private Type(Described column, TypeRule rule, boolean logsGenerated) {
        this.logsGenerated = logsGenerated;
        this.column = column;
        this.rule = rule;
    }

    /** Null for one that cannot be copied. */
    static Type of(Described column, Following.Catalog catalog) {
        String text =
                column.type + " " + column.fullType + " " + Objects.toString(column.charset, "");
        return catalog.types.stream()
                .filter(
                        rule ->
                                Pattern.compile(rule.pattern, Pattern.DOTALL)
                                        .matcher(text)
                                        .matches())
                .filter(
                        rule ->
                                isWithin(column.length, rule.sample.length)
                                        && isWithin(column.precision, rule.sample.precision)
                                        && isWithin(column.scale, rule.sample.scale))
                .findFirst()
                .map(rule -> new Type(column, rule, catalog.logsGenerated))
                .orElse(null);
    }

    /** The target's type, as it stands in DDL. */
    String definition() {
        return rule.definition
                .replace("{length}", String.valueOf(column.length))
                .replace("{precision}", String.valueOf(column.precision))
                .replace("{scale}", String.valueOf(column.scale))
                .replace("{charset}", String.valueOf(column.charset))
                .replace("{collation}", String.valueOf(column.collation))
                .replace("{type}", column.fullType);
    }

    boolean isUnlogged() {
        return rule.plan.isUnlogged || (column.generated && !logsGenerated);
    }

    /** Sets all that depends on the type. */
    void applyTo(ColumnPlan plan, String quotedName) {
        plan.kind = rule.kind;
        plan.isUnlogged = isUnlogged();
        plan.select = rule.plan.select.replace("{}", quotedName);
        if (!plan.hashed && plan.mask == null) {
            plan.rules = rule.plan.rules;
            plan.scale = own(rule.plan.scale);
        }
    }

    /** Whether every value of the other, a type of any engine, reads back the same from this. */
    boolean holds(Type other) {
        boolean isAlike =
                rule.kind == other.rule.kind
                        || (rule.kind == Kind.TEXT && other.rule.kind == Kind.CHAR);
        if (!isAlike || (size() != null && (other.size() == null || scale() < other.scale()))) {
            return false;
        }
        if (rule.kind == Kind.DECIMAL) {
            return size() == null || size() - scale() >= other.size() - other.scale();
        }
        return scale() >= other.scale() && (size() == null || size() >= other.size());
    }

    /**
     * The same, of a type of its own engine, so that a change from that to this keeps every value.
     */
    boolean widens(Type other) {
        if (column.fullType.equals(other.column.fullType) || rule.family == null) {
            return column.fullType.equals(other.column.fullType)
                    && Objects.equals(column.charset, other.column.charset);
        }
        // An unbounded text is measured in bytes.
        long unit = size() == null && other.size() != null ? BYTES_A_CHARACTER : 1;
        return rule.family.equals(other.rule.family)
                && holds(other)
                && Objects.equals(column.charset, other.column.charset)
                && (column.length == null
                        || other.column.length == null
                        || column.length >= unit * other.column.length)
                && labels().containsAll(other.labels())
                // A bigint holds a smaller unsigned one, but an unsigned one holds nothing
                // negative.
                && (!isUnsigned() || other.isUnsigned());
    }

    /** Whether the plan's SQL for a key of the other type is right for this one. */
    boolean ordersAs(Type other) {
        return widens(other)
                && isUnsigned() == other.isUnsigned()
                && Objects.equals(column.collation, other.column.collation)
                && (column.fullType.equals(other.column.fullType) || rule.kind != Kind.DECIMAL);
    }

    private boolean isUnsigned() {
        return column.charset == null && column.fullType.contains(" unsigned");
    }

    private Set<String> labels() {
        Set<String> labels = new HashSet<>();
        for (Matcher label = LABEL.matcher(column.fullType); label.find(); ) {
            labels.add(label.group());
        }
        return labels;
    }

    private Long size() {
        if (rule.size != null && rule.size.equals(rule.sample.length)) {
            return column.length;
        }
        boolean isPrecision =
                rule.size != null
                        && rule.sample.precision != null
                        && rule.size == rule.sample.precision.longValue();
        return isPrecision ? Long.valueOf(column.precision) : rule.size;
    }

    private int scale() {
        return rule.scale == null ? 0 : own(rule.scale);
    }

    /** The column's scale, where the rule has the sample's. */
    private Integer own(Integer scale) {
        return scale != null && scale.equals(rule.sample.scale) ? column.scale : scale;
    }

    private static boolean isWithin(Number value, Number most) {
        return most == null || (value != null && value.longValue() <= most.longValue());
    }
}
