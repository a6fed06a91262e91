#pragma once

#include <sqlite3.h>

/// SQLITE_TRANSIENT, which Swift does not import: SQLite copies the value at once.
static inline sqlite3_destructor_type enclave_sqlite_copy(void) { return SQLITE_TRANSIENT; }
