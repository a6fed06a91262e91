// A library to preload. Its process exits with 99 if it frees memory that holds "top-secret".
#define _GNU_SOURCE
#include <malloc.h>
#include <string.h>
#include <unistd.h>

void __libc_free(void *);
void *__libc_realloc(void *, size_t);

static void check(void *block) {
  if (block && memmem(block, malloc_usable_size(block), "top-secret", 10)) _exit(99);
}

void free(void *block) {
  check(block);
  __libc_free(block);
}

void *realloc(void *block, size_t size) {
  check(block);
  return __libc_realloc(block, size);
}
