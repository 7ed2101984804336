package flinkcdc.engines.oracle;

/** Its message is the end of a sentence, and quotes no value. */
final class UnreadableRedo extends RuntimeException {
    private static final long serialVersionUID = 1L;

    UnreadableRedo(String why) {
        super(why);
    }
}
