#pragma once

// The few declarations of libpq's stable interface that we use. The library is loaded at run time, so with these no
// program needs it, or its headers, unless it uses PostgreSQL.

#define CONNECTION_OK 0
#define PGRES_COMMAND_OK 1
#define PGRES_TUPLES_OK 2
#define PG_DIAG_SQLSTATE 67
#define PG_DIAG_MESSAGE_PRIMARY 77

#pragma clang assume_nonnull begin

typedef struct pg_conn *_Nullable EnclavePGConnection;
typedef struct pg_result *_Nullable EnclavePGResult;
typedef const char *_Nullable const *_Nullable EnclavePGTexts;
typedef void (*PQnoticeProcessor)(void *_Nullable, const char *_Nullable);

typedef struct {
  char *_Nullable keyword, *_Nullable envvar, *_Nullable compiled, *_Nullable val, *_Nullable label, *_Nullable dispchar;
  int dispsize;
} PQconninfoOption;

#define ENCLAVE_LIBPQ_FUNCTIONS(EACH) \
  EACH(void, clear, EnclavePGResult) \
  EACH(EnclavePGConnection, connectdbParams, EnclavePGTexts, EnclavePGTexts, int) \
  EACH(void, conninfoFree, PQconninfoOption *_Nonnull) \
  EACH(PQconninfoOption *_Nullable, conninfoParse, const char *, void *_Nullable) \
  EACH(int, consumeInput, EnclavePGConnection) \
  EACH(const char *_Nonnull, errorMessage, EnclavePGConnection) \
  EACH(void, finish, EnclavePGConnection) \
  EACH(int, flush, EnclavePGConnection) \
  EACH(int, getisnull, EnclavePGResult, int, int) \
  EACH(int, getlength, EnclavePGResult, int, int) \
  EACH(EnclavePGResult, getResult, EnclavePGConnection) \
  EACH(const void *_Nullable, getvalue, EnclavePGResult, int, int) \
  EACH(int, isBusy, EnclavePGConnection) \
  EACH(int, nfields, EnclavePGResult) \
  EACH(int, ntuples, EnclavePGResult) \
  EACH(const char *_Nullable, resultErrorField, EnclavePGResult, int) \
  EACH(int, resultStatus, EnclavePGResult) \
  EACH(int, sendQuery, EnclavePGConnection, const char *) \
  EACH(int, sendQueryParams, EnclavePGConnection, const char *, int, const unsigned *_Nullable, EnclavePGTexts, \
       const int *_Nonnull, const int *_Nonnull, int) \
  EACH(int, setnonblocking, EnclavePGConnection, int) \
  EACH(void *_Nullable, setNoticeProcessor, EnclavePGConnection, PQnoticeProcessor, void *_Nullable) \
  EACH(int, socket, EnclavePGConnection) \
  EACH(int, status, EnclavePGConnection)

#define ENCLAVE_LIBPQ_MEMBER(result, name, ...) result (*_Nonnull name)(__VA_ARGS__);
typedef struct {
  ENCLAVE_LIBPQ_FUNCTIONS(ENCLAVE_LIBPQ_MEMBER)
} EnclaveLibpq;

// Loads libpq on first use. Null if it is not installed.
const EnclaveLibpq *_Nullable enclave_libpq(void);

#pragma clang assume_nonnull end
