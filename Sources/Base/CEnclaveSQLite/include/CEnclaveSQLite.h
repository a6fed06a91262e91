#pragma once

// The few declarations of SQLite's stable interface that we use. The library is loaded at run time, so with these no
// program needs its headers to build.
#include <stdint.h>

typedef struct sqlite3 sqlite3;
typedef struct sqlite3_stmt sqlite3_stmt;
typedef void (*_Nullable sqlite3_destructor_type)(void *_Nullable);

#define SQLITE_OK 0
#define SQLITE_ERROR 1
#define SQLITE_BUSY 5
#define SQLITE_LOCKED 6
#define SQLITE_CORRUPT 11
#define SQLITE_TOOBIG 18
#define SQLITE_CONSTRAINT 19
#define SQLITE_NOTADB 26
#define SQLITE_ROW 100
#define SQLITE_DONE 101

#define SQLITE_INTEGER 1
#define SQLITE_TEXT 3
#define SQLITE_BLOB 4

#define SQLITE_OPEN_READWRITE 0x2
#define SQLITE_OPEN_NOMUTEX 0x8000
#define SQLITE_FCNTL_LAST_ERRNO 4

#pragma clang assume_nonnull begin

typedef sqlite3 *_Nullable EnclaveConnection;
typedef sqlite3_stmt *_Nullable EnclaveStatement;

#define ENCLAVE_SQLITE_FUNCTIONS(EACH)                                                                             \
  EACH(int, bind_blob64, EnclaveStatement, int, const void *, uint64_t, sqlite3_destructor_type)                   \
  EACH(int, bind_int64, EnclaveStatement, int, int64_t)                                                            \
  EACH(int, bind_null, EnclaveStatement, int)                                                                      \
  EACH(int, bind_text, EnclaveStatement, int, const char *, int, sqlite3_destructor_type)                          \
  EACH(int, bind_zeroblob, EnclaveStatement, int, int)                                                             \
  EACH(int, busy_timeout, EnclaveConnection, int)                                                                  \
  EACH(int, close_v2, EnclaveConnection)                                                                           \
  EACH(const void *_Nullable, column_blob, EnclaveStatement, int)                                                  \
  EACH(int, column_bytes, EnclaveStatement, int)                                                                   \
  EACH(int, column_count, EnclaveStatement)                                                                        \
  EACH(int64_t, column_int64, EnclaveStatement, int)                                                               \
  EACH(int, column_type, EnclaveStatement, int)                                                                    \
  EACH(const char *_Nullable, errmsg, EnclaveConnection)                                                           \
  EACH(int, file_control, EnclaveConnection, const char *_Nullable, int, void *)                                   \
  EACH(int, finalize, EnclaveStatement)                                                                            \
  EACH(int, libversion_number, void)                                                                               \
  EACH(int, open_v2, const char *, EnclaveConnection *_Nonnull, int, const char *_Nullable)                        \
  EACH(int, prepare_v2, EnclaveConnection, const char *, int, EnclaveStatement *_Nonnull, void *_Nullable)         \
  EACH(int, step, EnclaveStatement)

#define ENCLAVE_SQLITE_MEMBER(result, name, ...) result (*_Nonnull name)(__VA_ARGS__);
typedef struct {
  ENCLAVE_SQLITE_FUNCTIONS(ENCLAVE_SQLITE_MEMBER)
} EnclaveSQLite;

// Loads SQLite on first use, since linking it would slow the start of every command. Null if it is not installed.
const EnclaveSQLite *_Nullable enclave_sqlite(void);

// SQLITE_TRANSIENT: SQLite copies the value at once.
static inline sqlite3_destructor_type enclave_sqlite_copy(void) { return (sqlite3_destructor_type)-1; }

#pragma clang assume_nonnull end
