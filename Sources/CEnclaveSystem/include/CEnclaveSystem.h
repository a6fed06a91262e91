#pragma once

// What Swift's Glibc module leaves out. Each call that can fail returns -1 and sets errno.

#include <stdbool.h>

/// Opens a file in `directory` that has no name until it is linked.
int enclave_open_unnamed(const char *directory, unsigned mode);

/// Opens a directory only to name things in it, which needs no right to read it.
int enclave_open_path(const char *directory);

/// Renames, or fails with EEXIST if the new name is taken.
int enclave_rename_new(const char *from, const char *to);

/// Makes a pipe whose ends close on exec.
int enclave_pipe(int ends[2]);

/// Turns off core dumps, and tracing by other programs of the same user, until the next exec.
int enclave_forbid_dumps(void);

/// The process's environment, ended by NULL.
char *const *enclave_environment(void);

/// Starts a program with no signal blocked or ignored. Its descriptor `n` is `descriptors[n]`; -1 stands for
/// /dev/null below 3, and for nothing above. Every source must be `count` or more. `directory` may be NULL.
int enclave_spawn(const char *path, char *const arguments[], char *const environment[], const int descriptors[],
                  int count, bool close_others, const char *directory, bool new_session);

/// Whether a child has ended (1, with its status as a shell gives it) or not (0). The child is not reaped.
int enclave_child_status(int child, bool block, int *status);
