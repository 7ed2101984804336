package flinkcdc.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.Script;
import flinkcdc.plan.Json;
import flinkcdc.query.Statements;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.UnsupportedFileSystemSchemeException;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.util.StringUtils;

/**
 * Runs in the JobManager, to tell what only the cluster can see. A jar can answer only with a job's
 * graph, so the answer is the description of its one vertex. That job is planned, and never run.
 */
public final class Question {
    /** The answer is the places of those that are lacking. */
    private List<Need> needs;

    /** By directory, how the folders' names begin. The answer is the complete states among them. */
    private Map<String, String> folders;

    /** The answer is the rows of the last. */
    private Statements statements;

    /** The answer is the rows of its statement. */
    private Script script;

    /** Paths in the JobManager. The answer is each one's SHA-256, or null if it is not there. */
    private List<String> files;

    /** A directory. There is an answer only if a file can be made, listed and deleted in it. */
    private String writable;

    /** Ids of YARN applications that have ended. The answer is how many still had staged files. */
    private Set<String> staged;

    private static final class Need {
        @SuppressWarnings("UnusedVariable")
        String what;

        String javaClass;
        String connector;
    }

    @SuppressWarnings("deprecation") // The newer way adds no vertex without a sink.
    public static void main(String[] args) throws Exception {
        Question question = Json.read(args[0], Question.class);
        Object answer = question.answer();
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
        flink.fromElements(0)
                .setDescription(
                        "answer " + StringUtils.byteToHexString(Json.write(answer).getBytes(UTF_8)))
                .addSink(new org.apache.flink.streaming.api.functions.sink.DiscardingSink<>())
                .setParallelism(1);
        flink.executeAsync();
    }

    private Object answer() throws IOException, NoSuchAlgorithmException {
        if (script != null) {
            return script.rows();
        }
        if (writable != null) {
            return tryWriting();
        }
        if (staged != null) {
            return deleteStaged();
        }
        if (files != null) {
            return digests();
        }
        if (statements != null) {
            return statements.rows();
        }
        return needs != null ? lacking() : states();
    }

    private boolean tryWriting() throws IOException {
        Path folder = new Path(writable, "trial-" + UUID.randomUUID());
        FileSystem storage = storageOf(folder);
        storage.create(new Path(folder, "file"), FileSystem.WriteMode.OVERWRITE).close();
        storage.listStatus(folder);
        return storage.delete(folder, true);
    }

    /** Flink stages each application's files in a folder of its name, beside this cluster's own. */
    private int deleteStaged() throws IOException {
        Path staging = new Path(System.getenv("_FLINK_YARN_FILES")).getParent();
        FileSystem storage = storageOf(staging);
        int deleted = 0;
        for (FileStatus folder : storage.listStatus(staging)) {
            try {
                if (staged.contains(folder.getPath().getName())) {
                    deleted += storage.delete(folder.getPath(), true) ? 1 : 0;
                }
            } catch (IOException ignored) {
                // Another user's, which that user's workbench will delete.
            }
        }
        return deleted;
    }

    private List<String> digests() throws IOException, NoSuchAlgorithmException {
        List<String> digests = new ArrayList<>();
        for (String name : files) {
            File file = new File(name);
            if (!file.isFile()) {
                digests.add(null);
                continue;
            }
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            try (InputStream in =
                    new DigestInputStream(Files.newInputStream(file.toPath()), digest)) {
                for (byte[] buffer = new byte[1 << 16]; in.read(buffer) >= 0; ) {}
            }
            digests.add(StringUtils.byteToHexString(digest.digest()));
        }
        return digests;
    }

    private List<Integer> lacking() {
        Set<String> connectors = new HashSet<>();
        for (Iterator<Factory> all = ServiceLoader.load(Factory.class).iterator();
                all.hasNext(); ) {
            try {
                connectors.add(all.next().factoryIdentifier());
            } catch (ServiceConfigurationError | NoClassDefFoundError ignored) {
                // A factory that lacks a library of its own is not there.
            }
        }
        return IntStream.range(0, needs.size())
                .filter(
                        at ->
                                needs.get(at).connector == null
                                        ? !hasClass(needs.get(at).javaClass)
                                        : !connectors.contains(needs.get(at).connector))
                .boxed()
                .collect(Collectors.toList());
    }

    private static boolean hasClass(String name) {
        return Question.class.getClassLoader().getResource(name.replace('.', '/') + ".class")
                != null;
    }

    private List<Map<String, Object>> states() throws IOException {
        List<Map<String, Object>> states = new ArrayList<>();
        for (Map.Entry<String, String> place : folders.entrySet()) {
            Path directory = new Path(place.getKey());
            FileSystem storage = storageOf(directory);
            for (FileStatus folder :
                    storage.exists(directory) ? storage.listStatus(directory) : new FileStatus[0]) {
                Path metadata = new Path(folder.getPath(), "_metadata");
                if (folder.getPath().getName().startsWith(place.getValue())
                        && storage.exists(metadata)
                        && isWhole(storage, metadata)) {
                    Map<String, Object> state = new HashMap<>();
                    state.put("path", folder.getPath().toString());
                    state.put("written", storage.getFileStatus(metadata).getModificationTime());
                    states.add(state);
                }
            }
        }
        return states;
    }

    /** Only the root cause is shown, and Flink's own names no path. */
    static FileSystem storageOf(Path directory) throws IOException {
        try {
            return directory.getFileSystem();
        } catch (UnsupportedFileSystemSchemeException unknown) {
            throw new IOException(unknown.getMessage());
        }
    }

    /** It is written last, and a JobManager may have died in the middle of it. */
    private static boolean isWhole(FileSystem files, Path metadata) throws IOException {
        try (DataInputStream in = new DataInputStream(files.open(metadata))) {
            Checkpoints.loadCheckpointMetadata(
                    in, Question.class.getClassLoader(), metadata.getParent().toString());
            return true;
        } catch (EOFException cutShort) {
            return false;
        }
    }
}
