#pragma once

// What Swift's Glibc module leaves out. Each call that can fail returns -1 and sets errno.

#include <stdbool.h>
#include <stddef.h>

/// Opens a file in `directory` that has no name until it is linked.
int enclave_open_unnamed(const char *directory, unsigned mode);

/// From now on, listing a draft also catches each signal that would end the process, to remove the drafts first.
void enclave_drafts_allow_signal_handlers(void);

/// Lists a draft, and gives its slot. Where signal handlers are not allowed, nothing is listed and the slot is -1.
int enclave_drafts_add(const char *path);

void enclave_drafts_forget(int slot);

/// Removes every listed draft, for a process that is about to end. A signal handler may call it.
void enclave_drafts_remove_all(void);

/// Opens a directory only to name things in it, which needs no right to read it.
int enclave_open_path(const char *directory);

/// Renames, or fails with EEXIST if the new name is taken.
int enclave_rename_new(const char *from, const char *to);

/// Makes a pipe whose ends close on exec.
int enclave_pipe(int ends[2]);

/// Accepts a connection that does not block, and closes on exec.
int enclave_accept(int listener);

/// The process and user at the other end of a Unix socket.
int enclave_peer(int socket, int *process, unsigned *user);

/// Has the disk begin on what was written, without waiting. Any failure is left for fsync to report.
void enclave_start_writeback(int descriptor);

/// Whether a path is on the kernel's sysfs, and not on something that is mounted over it.
bool enclave_is_in_sysfs(const char *path);

/// How many processors this thread may run on.
int enclave_usable_cores(void);

/// The process's environment, ended by NULL.
char *const *enclave_environment(void);

/// Starts a program with no signal blocked or ignored. Its descriptor `n` is `descriptors[n]`; -1 stands for
/// /dev/null below 3, and for nothing above. Every source must be `count` or more. `directory` may be NULL.
/// With `keep_ignored`, signals that are ignored here stay so, apart from SIGPIPE and SIGXFSZ.
int enclave_spawn(const char *path, char *const arguments[], char *const environment[], const int descriptors[],
                  int count, bool close_others, const char *directory, bool new_session, bool keep_ignored);

/// Whether a child has ended (1, with its status as a shell gives it) or not (0). The child is not reaped.
int enclave_child_status(int child, bool block, int *status);

/// Stores a key in the user keyring, in place of any of that name. Zero `seconds` means no timeout.
int enclave_keyring_put(const char *name, const void *value, size_t length, unsigned seconds);

/// The serial number of a key in the user keyring.
int enclave_keyring_find(const char *name);

/// Gives the length of a key's content, and copies it if it fits.
long enclave_keyring_read(int key, void *buffer, size_t capacity);

int enclave_keyring_remove(int key);
