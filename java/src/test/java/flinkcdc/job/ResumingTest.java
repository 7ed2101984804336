package flinkcdc.job;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import flinkcdc.log.Progress;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.Plans;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import org.junit.jupiter.api.Test;

class ResumingTest {
    private static final Plan OLD = Plans.of("'kind':'text'", "a", "b");
    private static final Plan NEW = Plans.of("'kind':'text'", "a", "c");

    private static Progress resume(Plan plan, String job, Progress state, Progress recorded) {
        return Resuming.from(plan, job, state, recorded, Comparator.comparing(Long::valueOf));
    }

    private static Progress at(Progress progress, String position, long writes) {
        Progress later = progress.copy();
        later.position = position;
        later.writes = writes;
        return later;
    }

    private final Progress first = resume(OLD, "first", null, null);
    private final Progress saved = at(first, "200", 5);

    @Test
    void aRestartWithNoCheckpointGoesOnFromTheTarget() {
        assertEquals("300", resume(OLD, "first", null, at(first, "300", 9)).position);
    }

    @Test
    void aResyncIgnoresWhatAnEarlierJobRecorded() {
        assertEquals("100", resume(OLD, "second", null, at(first, "50", 9)).position);
    }

    @Test
    void aNewRevisionSkipsWhatTheOldOneWroteAfterItsState() {
        assertEquals("300", resume(NEW, "second", saved, at(first, "300", 9)).position);
    }

    @Test
    void anUndoReplaysWhatTheFailedRevisionWrote() {
        Progress failed = at(resume(NEW, "second", saved, saved), "300", 9);
        assertEquals("200", resume(OLD, "third", saved, failed).position);
    }

    @Test
    void theStatePassesOtherTablesChangesButNotCommitsThatTheTargetHasLost() {
        assertEquals("200", resume(OLD, "second", saved, at(first, "150", 5)).position);
        assertEquals("150", resume(OLD, "second", saved, at(first, "150", 4)).position);
    }

    @Test
    void anAddedTableIsCopiedAndARemovedOneForgotten() {
        saved.tables.values().forEach(table -> table.copied = true);
        Progress next = resume(NEW, "second", saved, null);
        assertEquals(new HashSet<>(Arrays.asList("a", "c")), next.tables.keySet());
        assertTrue(next.tables.get("a").copied);
        assertFalse(next.tables.get("c").copied);
    }

    @Test
    void anAddedTableKeepsItsChunksOverARestartButNotFromADeployThatFailed() {
        Plan adding = Plans.of("'kind':'text'", "a", "c");
        adding.added = Collections.singletonList("c");
        Progress recorded = resume(adding, "second", saved, null);
        recorded.tables.get("c").copied = true;
        assertTrue(resume(adding, "second", saved, recorded).tables.get("c").copied);
        assertFalse(resume(adding, "third", saved, recorded).tables.get("c").copied);
    }

    @Test
    void stateOfVersionOneOpens() {
        String stored =
                "{'version':1,'origin':'o','lineage':'o d','writes':3,'position':'7','tables':{'a':{'since':'1','copied':false,'through':['40'],'rows':40,'held':{'k':{'table':'a','key':['2'],'column':'v','error':'No.'}}}}}";
        Progress next =
                resume(
                        OLD,
                        "job",
                        Json.read(stored.replace('\'', '"'), Progress.class, Progress.VERSION),
                        null);
        assertEquals("7", next.position);
        assertEquals(Collections.singletonList("40"), next.tables.get("a").through);
        assertEquals(
                "`a`, key (2), column `v`: No.", next.tables.get("a").held.get("k").toString());
    }
}
