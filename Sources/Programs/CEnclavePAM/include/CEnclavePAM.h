#pragma once

typedef enum __attribute__((enum_extensibility(closed))) {
  EnclavePAMOutcomeApproved,
  EnclavePAMOutcomeRefused,
  /// The module could not reach a verdict.
  EnclavePAMOutcomeUndecided,
  /// A module asked for a password or other input, and was given none.
  EnclavePAMOutcomeWantedInput,
  EnclavePAMOutcomeBroken,
} EnclavePAMOutcome;

/// Authenticates `user` by the file `service` in `folder`, and writes each of PAM's messages as a line to standard
/// output. It is for a process of its own, which the kernel kills if its parent dies meanwhile.
EnclavePAMOutcome enclave_pam_authenticate(const char *folder, const char *service, const char *user);
