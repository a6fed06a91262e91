#pragma once

#include <sqlite3.h>

#pragma clang assume_nonnull begin

#define ENCLAVE_SQLITE_FUNCTIONS(EACH)                                                                              \
  EACH(bind_blob64) EACH(bind_int64) EACH(bind_null) EACH(bind_text) EACH(bind_zeroblob) EACH(busy_timeout)         \
  EACH(close_v2) EACH(column_blob) EACH(column_bytes) EACH(column_count) EACH(column_int64) EACH(column_type)       \
  EACH(errmsg) EACH(file_control) EACH(finalize) EACH(libversion_number) EACH(open_v2) EACH(prepare_v2) EACH(step)

#define ENCLAVE_SQLITE_MEMBER(name) __typeof__(sqlite3_##name) *_Nonnull name;

typedef struct {
  ENCLAVE_SQLITE_FUNCTIONS(ENCLAVE_SQLITE_MEMBER)
} EnclaveSQLite;

// Loads SQLite on first use, since linking it would slow the start of every command. Null if it is not installed.
const EnclaveSQLite *_Nullable enclave_sqlite(void);

#pragma clang assume_nonnull end

// SQLITE_TRANSIENT, which Swift does not import: SQLite copies the value at once.
static inline sqlite3_destructor_type _Null_unspecified enclave_sqlite_copy(void) { return SQLITE_TRANSIENT; }
