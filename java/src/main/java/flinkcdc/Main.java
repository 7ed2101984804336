package flinkcdc;

import flinkcdc.plan.Json;

/** Runs in the JobManager, and submits the {@link Script} that is its one argument. */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        if (args.length != 1) {
            throw new IllegalArgumentException("Give one argument: a script in JSON.");
        }
        Json.read(args[0], Script.class, Script.VERSION).submit();
    }
}
