package flinkcdc.copy;

import java.sql.SQLException;

/** Why one table cannot be copied now, such as a column that the source lacks. The job goes on. */
final class Obstacle extends SQLException {
    private static final long serialVersionUID = 1L;

    Obstacle(SQLException error) {
        super(inWords(error), error.getSQLState());
    }

    /** An error about data may quote a value. */
    static String inWords(SQLException error) {
        String line = String.valueOf(error.getMessage()).split("\n", -1)[0];
        String state = error.getSQLState();
        if (state == null || state.startsWith("42")) {
            return line;
        }
        return state.startsWith("P0")
                ? "A function has raised the error " + state + "."
                : line.replaceFirst("['\"].*", "***");
    }
}
