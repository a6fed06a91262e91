"""sql.py DATABASE STATEMENT...: runs the statements, and prints the last one's rows."""

import sqlite3
import sys

db = sqlite3.connect(sys.argv[1], isolation_level=None)
print([db.execute(statement).fetchall() for statement in sys.argv[2:]][-1], end="")
