package flinkcdc.plan;

import java.util.EnumSet;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.JsonProperty;

/** A copied column. */
public final class ColumnPlan {
    public String name;
    public String target;
    public Kind kind;
    public String select;
    public Integer digits;
    public Integer scale;
    public EnumSet<Rule> rules = EnumSet.noneOf(Rule.class);
    public boolean hashed;
    public String mask;

    /** The log lacks its values. */
    public boolean isUnlogged;

    /** A type in no engine's terms. `engines/portable.py` says how each is spelled. */
    public enum Kind {
        @JsonProperty("boolean")
        BOOLEAN,
        @JsonProperty("integer")
        INTEGER,
        @JsonProperty("decimal")
        DECIMAL,
        @JsonProperty("float")
        FLOAT,
        @JsonProperty("double")
        DOUBLE,
        @JsonProperty("date")
        DATE,
        @JsonProperty("time")
        TIME,
        @JsonProperty("datetime")
        DATETIME,
        @JsonProperty("instant")
        INSTANT,
        @JsonProperty("char")
        CHAR,
        @JsonProperty("text")
        TEXT,
        @JsonProperty("uuid")
        UUID,
        @JsonProperty("json")
        JSON,
        @JsonProperty("bytes")
        BYTES,
    }

    /** For a value that the target would refuse unclearly, or change in silence. */
    public enum Rule {
        @JsonProperty("no_nul")
        NO_NUL,
        @JsonProperty("calendar")
        CALENDAR,
        @JsonProperty("finite")
        FINITE,
        @JsonProperty("zero_date_is_null")
        ZERO_DATE_IS_NULL,
        @JsonProperty("empty_label")
        EMPTY_LABEL,
    }

    /** A hash or a mask is text, whatever it stands for. */
    public Kind writtenKind() {
        return hashed || mask != null ? Kind.TEXT : kind;
    }
}
