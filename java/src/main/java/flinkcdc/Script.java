package flinkcdc;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.JsonProperty;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonProcessingException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** One Flink SQL job, as `flink/jar_session.py` sends it. It holds credentials. */
final class Script {
    static final int VERSION = 3;

    @JsonProperty int version;
    @JsonProperty Map<String, String> config = Collections.emptyMap();
    @JsonProperty List<Step> setup = Collections.emptyList();
    @JsonProperty List<String> inserts = Collections.emptyList();

    /** A statement, or else settings: only Flink's SQL client and gateway know SET and RESET. */
    static final class Step {
        @JsonProperty String sql;
        @JsonProperty Map<String, String> set = Collections.emptyMap();
        @JsonProperty List<String> reset = Collections.emptyList();
    }

    static Script parse(String json) {
        ObjectMapper mapper = new ObjectMapper();
        try {
            JsonNode document = mapper.readTree(json);
            int version = document.path("version").asInt();
            if (version != VERSION) {
                throw new IllegalArgumentException(
                        String.format(
                                "The script is of version %d, and this jar reads version %d."
                                        + " Install airflow-provider-flinkcdc again.",
                                version, VERSION));
            }
            return mapper.treeToValue(document, Script.class);
        } catch (JsonProcessingException quotesTheScript) {
            throw new IllegalArgumentException("The argument is not a script in JSON.");
        }
    }
}
