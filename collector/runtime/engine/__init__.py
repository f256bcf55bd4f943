"""The one thread that owns the database and runs the processors."""
