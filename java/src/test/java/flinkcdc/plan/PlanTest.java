package flinkcdc.plan;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

class PlanTest {
    @Test
    void anotherVersionIsRefusedWithoutQuotingIt() {
        String message =
                assertThrows(
                                IllegalArgumentException.class,
                                () -> Plan.parse("{\"version\":2,\"hash_key\":\"hush\"}"))
                        .getMessage();
        assertTrue(message.contains("version 2"));
        assertFalse(message.contains("hush"));
    }

    @Test
    void aBrokenPlanIsNotQuoted() {
        Exception refusal =
                assertThrows(
                        IllegalArgumentException.class,
                        () -> Plan.parse("{\"version\":1,\"readers\":\"hush\"}"));
        assertFalse(refusal.toString().contains("hush"));
        assertNull(refusal.getCause());
    }

    @Test
    void theDigestTellsWhatIsWrittenAndNotHowFast() {
        Plan faster = Plans.of("'kind':'text'", "a");
        faster.readers = 8;
        assertEquals(Plans.of("'kind':'text'", "a").digest(), faster.digest());
        assertFalse(Plans.of("'kind':'text','mask':'x'", "a").digest().equals(faster.digest()));
        assertFalse(Plans.of("'kind':'text'", "a", "b").digest().equals(faster.digest()));
    }
}
