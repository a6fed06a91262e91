#define _GNU_SOURCE

#include "CEnclavePAM.h"

#include <security/pam_appl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int converse(int count, const struct pam_message **messages, struct pam_response **responses, void *wanted_input) {
  for (int index = 0; index < count; index++) {
    const struct pam_message *message = messages[index];
    if (message->msg_style != PAM_TEXT_INFO && message->msg_style != PAM_ERROR_MSG) {
      *(bool *)wanted_input = true;
      return PAM_CONV_ERR;
    }
    if (message->msg) dprintf(STDOUT_FILENO, "%s\n", message->msg);
  }
  *responses = calloc((size_t)count, sizeof **responses);
  return *responses ? PAM_SUCCESS : PAM_BUF_ERR;
}

EnclavePAMOutcome enclave_pam_authenticate(const char *folder, const char *service, const char *user) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  bool wanted_input = false;
  const struct pam_conv conversation = {converse, &wanted_input};
  pam_handle_t *handle = NULL;
  if (pam_start_confdir(service, user, &conversation, folder, &handle) != PAM_SUCCESS) return EnclavePAMOutcomeBroken;
  int result = pam_authenticate(handle, PAM_DISALLOW_NULL_AUTHTOK);
  pam_end(handle, result);
  if (wanted_input) return EnclavePAMOutcomeWantedInput;
  switch (result) {
    case PAM_SUCCESS: return EnclavePAMOutcomeApproved;
    case PAM_AUTH_ERR:
    case PAM_MAXTRIES: return EnclavePAMOutcomeRefused;
    case PAM_AUTHINFO_UNAVAIL: return EnclavePAMOutcomeUndecided;
    default: return EnclavePAMOutcomeBroken;
  }
}
