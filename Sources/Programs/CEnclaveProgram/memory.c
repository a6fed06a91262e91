// Swift and Foundation trap when an allocation fails, and the C libraries may mistake one for bad input. So the
// program stands between them all and the allocator, and ends with an error of its own when that has nothing left.
#define _GNU_SOURCE
#include "CEnclaveProgram.h"

#include <CEnclaveSystem.h>
#include <dlfcn.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// What is said before Swift has started, and so before it can give better.
static const char *_Atomic report = "The system refused the memory that the program needs to start.\n";
static atomic_int status = 8;

void enclave_set_memory_report(const char *text, int exit_status) {
  static char *copy;
  char *earlier = copy;
  report = copy = strdup(text);
  free(earlier);
  status = exit_status;
}

// A sanitizer has to see every allocation first.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)

void enclave_let_large_requests_fail(void) {}

#else

static _Noreturn void end_for_lack_of_memory(void) {
  static atomic_flag is_ending = ATOMIC_FLAG_INIT;
  while (atomic_flag_test_and_set(&is_ending)) pause();
  enclave_drafts_remove_all();
  const char *text = report;
  (void)!write(STDERR_FILENO, text, strlen(text));
  _exit(status);
}

static void *checked(void *block, size_t size) {
  if (!block && size > 0) end_for_lack_of_memory();
  return block;
}

static void *find_next(void *_Atomic *known, const char *name) {
  if (!*known) *known = dlsym(RTLD_NEXT, name);
  return *known;
}

// The function that the program would have had: glibc's, or that of a preloaded allocator.
#define NEXT(name) ((__typeof__(&name))find_next(&next_##name, #name))
static void *_Atomic next_malloc, *_Atomic next_calloc, *_Atomic next_realloc;
static void *_Atomic next_aligned_alloc, *_Atomic next_posix_memalign;

void *malloc(size_t size) { return checked(NEXT(malloc)(size), size); }

void *calloc(size_t count, size_t size) { return checked(NEXT(calloc)(count, size), count ? size : 0); }

void *realloc(void *block, size_t size) { return checked(NEXT(realloc)(block, size), size); }

void *aligned_alloc(size_t alignment, size_t size) { return checked(NEXT(aligned_alloc)(alignment, size), size); }

int posix_memalign(void **block, size_t alignment, size_t size) {
  int error = NEXT(posix_memalign)(block, alignment, size);
  if (error == ENOMEM) end_for_lack_of_memory();
  return error;
}

static void *allocate_for_libcrypto(size_t size, const char *file, int line) {
  const size_t large = 1 << 20;
  return size >= large ? NEXT(malloc)(size) : malloc(size);
}

void enclave_let_large_requests_fail(void) { CRYPTO_set_mem_functions(allocate_for_libcrypto, NULL, NULL); }

#endif
