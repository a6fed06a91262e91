// pam_enclave.so: unlocks a home with the login password, and keeps its passcode in step with `passwd`, for each user
// who has run `enclave login enable`. It has no say in any result, and never asks for a password.
//
// Options:
//   program=PATH  the `enclave` to run; the default is the one in /usr/local/bin, or else in /usr/bin
//   service=NAME  one more service that runs as root and is a login or a screen's unlock; it may be repeated
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "hook.h"

enum { seconds_for_login = 2, seconds_for_passwd = 5 };

// With root's rights, a password may as well be for sudo, polkit or a mail server. So these go by name.
static const char *const login_services[] = {
    // Logins.
    "login", "remote", "sshd", "cockpit", "xrdp-sesman",
    // Display managers.
    "gdm-password", "lightdm", "sddm", "plasmalogin", "greetd", "cosmic-greeter", "lxdm", "ly", "slim", "wdm", "xdm",
    // Screen lockers that may be set-user-ID.
    "physlock", "slock", "swaylock", "vlock", "xlock", "xscreensaver", NULL};

struct options {
  int count;
  const char **words;
};

// NULL if `word` is another option.
static const char *value_of(const char *word, const char *prefix) {
  return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

// NULL if it is unset or empty.
static const char *text_item(pam_handle_t *pam, int type) {
  const void *item = NULL;
  if (pam_get_item(pam, type, &item) != PAM_SUCCESS) return NULL;
  return item && *(const char *)item ? item : NULL;
}

// pam_unix's helper would cut a longer one short, and so vouch for another password than the TPM gets.
static const char *password_item(pam_handle_t *pam, int type) {
  const char *password = text_item(pam, type);
  return password && strlen(password) < PAM_MAX_RESP_SIZE ? password : NULL;
}

// Fills in the program, the user and the password. False if there is nothing to do.
static bool prepare(pam_handle_t *pam, struct options options, struct hook *hook) {
  for (int index = 0; index < options.count; index++) {
    const char *word = options.words[index], *program = value_of(word, "program=");
    if (program && program[0] == '/') {
      hook->program = program;
    } else if (!value_of(word, "service=")) {
      pam_syslog(pam, LOG_ERR, "Doing nothing, since %s is neither program=/PATH nor service=NAME.", word);
      return false;
    }
  }
  const char *name = text_item(pam, PAM_USER);
  hook->password = password_item(pam, PAM_AUTHTOK);
  hook->user = name && hook->password ? pam_modutil_getpwnam(pam, name) : NULL;
  return hook->user && (getuid() == 0 || getuid() == hook->user->pw_uid);
}

static bool is_login_service(const char *service, struct options options) {
  for (const char *const *known = login_services; *known; known++) {
    if (strcmp(service, *known) == 0) return true;
  }
  for (int index = 0; index < options.count; index++) {
    const char *added = value_of(options.words[index], "service=");
    if (added && strcmp(service, added) == 0) return true;
  }
  return false;
}

// A program with no rights but the user's has none to grant. It is taken for a screen locker, whatever its name.
static bool has_only_rights_of(uid_t user) {
  uid_t real, effective, saved;
  return user != 0 && getresuid(&real, &effective, &saved) == 0 && real == user && effective == user && saved == user;
}

static bool is_login_or_unlock(pam_handle_t *pam, struct options options, const struct passwd *user) {
  const char *requester = text_item(pam, PAM_RUSER), *service = text_item(pam, PAM_SERVICE);
  if (requester && strcmp(requester, user->pw_name) != 0) return false;
  return has_only_rights_of(user->pw_uid) || (service && is_login_service(service, options));
}

static void tell(pam_handle_t *pam, int flags, const char *line) {
  if (!(flags & PAM_SILENT)) pam_info(pam, "%s", line);
}

// To the system's log, and to the person unless `flags` has PAM_SILENT.
static void pass_on(pam_handle_t *pam, int flags, const struct hook *hook, char *complaint) {
  char *rest;
  for (char *line = strtok_r(complaint, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    pam_syslog(pam, LOG_WARNING, "%s for %s: %s", hook->verb, hook->user->pw_name, line);
    tell(pam, flags, line);
  }
}

// The work is done here, since many screen lockers call nothing else.
int pam_sm_authenticate(pam_handle_t *pam, [[maybe_unused]] int flags, int count, const char **words) {
  struct options options = {count, words};
  struct hook hook = {.verb = "unlock", .seconds_to_wait = seconds_for_login};
  if (!prepare(pam, options, &hook) || !is_login_or_unlock(pam, options, hook.user)) return PAM_IGNORE;
  hook.input[0] = hook.password;
  struct outcome outcome = hook_run(&hook);
  // Some greeters stop at a message, or show it as a failure.
  pass_on(pam, PAM_SILENT, &hook, outcome.complaint);
  return PAM_IGNORE;
}

int pam_sm_setcred([[maybe_unused]] pam_handle_t *pam, [[maybe_unused]] int flags, [[maybe_unused]] int count,
                   [[maybe_unused]] const char **words) {
  return PAM_IGNORE;
}

// The hook runs only if the new password is in force, which shows that pam_unix has taken the old one and stored it.
int pam_sm_chauthtok(pam_handle_t *pam, int flags, int count, const char **words) {
  struct hook hook = {.seconds_to_wait = seconds_for_passwd};
  if (!(flags & PAM_UPDATE_AUTHTOK) || !prepare(pam, (struct options){count, words}, &hook)) return PAM_IGNORE;
  // This is when pam_unix checks no old password, whatever another module has asked for.
  bool is_by_root = getuid() == 0 && !(flags & PAM_CHANGE_EXPIRED_AUTHTOK);
  const char *old = is_by_root ? NULL : password_item(pam, PAM_OLDAUTHTOK);
  hook.verb = old ? "change" : "reset";
  hook.input[0] = old;
  hook.input[1] = old ? hook.password : NULL;

  struct outcome outcome = hook_run(&hook);
  if (!outcome.has_started) return PAM_IGNORE;
  if (!old) {
    tell(pam, flags, "The enclave passcode is still the old password, so logins no longer unlock the keys.");
    tell(pam, flags, "To mend that, the user runs 'enclave passcode change' and then 'enclave login enable'.");
  } else if (outcome.complaint[0]) {
    tell(pam, flags, "The password has changed, but the enclave passcode has not followed it.");
  } else if (!outcome.has_ended) {
    tell(pam, flags, "The enclave passcode is still being changed. Run 'enclave doctor' after your next login.");
  }
  pass_on(pam, flags, &hook, outcome.complaint);
  return PAM_IGNORE;
}
