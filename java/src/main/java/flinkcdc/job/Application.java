package flinkcdc.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.Json;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.jar.Manifest;
import java.util.zip.GZIPInputStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.client.JobExecutionException;
import org.apache.flink.runtime.client.JobSubmissionException;
import org.apache.flink.runtime.jobmanager.HighAvailabilityMode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.IOUtils;

/**
 * The entry of a cluster that runs one job. Its one argument is a file with the program to run,
 * whose own arguments hold passwords.
 *
 * <p>Kubernetes and YARN replace a JobManager that dies, and the new one would start the job again
 * from the state that it was first given. So only the first one runs the program.
 */
public final class Application {
    /** `runtimes/application/runtime.py` looks for these words. */
    private static final String FAILED = "The program failed: ";

    /** That of the job's checkpoints. Each JobManager that starts leaves a file there. */
    private String folder;

    /** Null for the one that the manifest of `jar` names. */
    private String entryClass;

    private String jar;
    private List<String> args;

    public static void main(String[] args) throws IOException {
        Application application = Json.read(read(args[0]), Application.class);
        if (application.isFirst()) {
            application.run();
        } else if (!isRecoveredByFlink()) {
            throw new IllegalStateException("Its JobManager was lost.");
        }
    }

    private static String read(String file) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        IOUtils.copyBytes(new GZIPInputStream(Files.newInputStream(Paths.get(file))), text, true);
        return new String(text.toByteArray(), UTF_8);
    }

    /** S3 cannot create a file only if there is none. Of two that race here, at most one wins. */
    private boolean isFirst() throws IOException {
        Path own = new Path(folder);
        FileSystem files = Question.storageOf(own);
        files.create(new Path(own, "started-" + UUID.randomUUID()), FileSystem.WriteMode.OVERWRITE)
                .close();
        // Anything else there is an earlier JobManager's: its file, or its checkpoints.
        return files.listStatus(own).length == 1;
    }

    private static boolean isRecoveredByFlink() {
        return HighAvailabilityMode.isHighAvailabilityModeActivated(
                (Configuration)
                        StreamExecutionEnvironment.getExecutionEnvironment().getConfiguration());
    }

    private void run() {
        ClassLoader loader = Thread.currentThread().getContextClassLoader();
        try {
            Class.forName(entryClass == null ? mainClass(loader) : entryClass, true, loader)
                    .getMethod("main", String[].class)
                    .invoke(null, (Object) args.toArray(new String[0]));
        } catch (ReflectiveOperationException | IOException | LinkageError failure) {
            // That job is there, and tells of its own end. If `main` failed, the cluster would end.
            if (ExceptionUtils.findThrowable(failure, JobExecutionException.class)
                    .filter(ofTheJob -> !(ofTheJob instanceof JobSubmissionException))
                    .isPresent()) {
                return;
            }
            Throwable cause =
                    ExceptionUtils.stripException(failure, InvocationTargetException.class);
            while (cause.getCause() != null) {
                cause = cause.getCause();
            }
            // Only the root cause is shown, so it must itself say that no job has run.
            IllegalStateException told = new IllegalStateException(FAILED + cause);
            told.setStackTrace(cause.getStackTrace());
            throw told;
        }
    }

    private String mainClass(ClassLoader loader) throws IOException {
        for (URL url : Collections.list(loader.getResources("META-INF/MANIFEST.MF"))) {
            if (url.getPath().contains("/" + jar + "!")) {
                try (InputStream manifest = url.openStream()) {
                    java.util.jar.Attributes given = new Manifest(manifest).getMainAttributes();
                    for (String key : new String[] {"program-class", "Main-Class"}) {
                        if (given.getValue(key) != null) {
                            return given.getValue(key);
                        }
                    }
                }
            }
        }
        throw new IOException(jar + " names no main class.");
    }
}
