// Running `enclave __login` as a user, from inside a program that must not notice.
#pragma once

#include <pwd.h>
#include <stdbool.h>

struct hook {
  // NULL for the installed `enclave`.
  const char *program;
  const char *verb;
  const struct passwd *user;
  // Nothing runs unless pam_unix's helper takes this for the user's present password.
  const char *password;
  // The command's input, with a NUL between the two. Either may be NULL.
  const char *input[2];
  int seconds_to_wait;
};

struct outcome {
  // False if the user has not enabled it, or the password is not theirs.
  bool has_started;
  bool has_ended;
  // Lines of printable ASCII. The command says nothing when it succeeds.
  char complaint[1024];
};

// Returns once the command has ended or the time is up, and then leaves it to finish by itself.
struct outcome hook_run(const struct hook *hook);
