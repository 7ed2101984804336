package flinkcdc.copy;

import java.sql.SQLException;

/** The source lacks a table, or one of its columns. It may come back. */
final class MissingName extends SQLException {
    private static final long serialVersionUID = 1L;

    MissingName(SQLException error) {
        super(error.getMessage().split("\n", -1)[0], error.getSQLState());
    }
}
