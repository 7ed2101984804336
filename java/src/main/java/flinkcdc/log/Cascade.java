package flinkcdc.log;

import java.util.ArrayList;
import java.util.List;

/** What a foreign key has done to the children of some rows. */
final class Cascade {
    final ForeignKey key;
    final ForeignKey.Effect effect;

    /** How many of the batch's changes came before the first of those rows. */
    final int after;

    /** Of each row, the cells of the key's parent columns. Null if they are not all known. */
    List<byte[][]> parents = new ArrayList<>();

    Cascade(ForeignKey key, ForeignKey.Effect effect, int after) {
        this.key = key;
        this.effect = effect;
        this.after = after;
    }
}
