#!/usr/bin/env bash
# The functions that every scenario, and every command that a Workbench runs, may call. Bash sources it, as BASH_ENV.

# The shells that a test starts in turn are ordinary ones.
unset BASH_ENV
REPOSITORY=${BASH_SOURCE[0]%/Tests/*}
PYTHON=/usr/bin/python3

# Names the command that failed, and the calls that led to it.
report_failure() {
  local frame
  echo "${BASH_SOURCE[1]}:${BASH_LINENO[0]}: status $1 from: $BASH_COMMAND"
  for ((frame = 2; frame < ${#BASH_SOURCE[@]}; frame++)); do
    echo "${BASH_SOURCE[frame]}:${BASH_LINENO[frame - 1]}: called from here"
  done
} >&2

# Only scripts in files are run with -E.
if [[ -o errtrace ]]; then
  shopt -s inherit_errexit
  trap 'report_failure $?' ERR
fi

# Checks

fail() {
  echo "$*" >&2
  return 1
}

# COMMAND | is LINE...: the output is exactly these lines.
is() { diff -u --label expected --label actual <(printf '%s\n' "$@") - >&2; }

# COMMAND | is_empty
is_empty() { diff -u --label expected --label actual /dev/null - >&2; }

# COMMAND | has WORDS...: the output holds each of these.
has() {
  local text words
  text=$(cat)
  for words; do
    [[ $text == *"$words"* ]] || fail "'$words' is not in: $text" || return
  done
}

# fails COMMAND...: unlike `!`, this stops a script.
fails() { if "$@"; then fail "This succeeded: $*"; fi; }

# ends_with STATUS COMMAND...: the command prints no output and has this status. Gives its standard error.
ends_with() {
  local output errors printed status=0
  output=$(mktemp)
  errors=$("${@:2}" 2>&1 >"$output") || status=$?
  printed=$(wc -c <"$output")
  rm "$output"
  ((status == $1)) || fail "The status is $status, not $1: $errors" || return
  ((printed == 0)) || fail "It printed $printed bytes." || return
  echo "$errors"
}

# refuses STATUS WORDS... -- COMMAND...: the same, with these words on standard error.
refuses() {
  local status=$1 words=() errors
  shift
  while [[ $1 != -- ]]; do
    words+=("$1")
    shift
  done
  errors=$(ends_with "$status" "${@:2}") || return
  has "${words[@]}" <<<"$errors"
}

# eventually COMMAND...: waits for what another process is about to do. The test's time limit ends the wait.
eventually() { until "$@"; do sleep 0.02; done; }

# The TPM holds no object and no session.
no_leftovers() {
  local kind
  for kind in transient loaded-session saved-session; do tpm2_getcap "handles-$kind" | is_empty || return; done
}

# A variable property of the TPM, as tpm2-tools reads it.
tpm_property() { tpm2_getcap properties-variable | grep "^TPM2_PT_$1: " | cut -d" " -f2 | xargs -r printf "%d\n"; }

# signs KEY FLAG...: the key makes a signature that OpenSSL takes.
signs() {
  enclave sign -k "$@" message >sig &&
    openssl dgst -sha256 -verify <(enclave key public "$@") -signature sig message
}

# Homes to start from

# keys NAME...: makes each key, with its public half in NAME.pub.
keys() {
  local name
  for name; do
    enclave key create "$name"
    enclave key public "$name" -o "$name.pub"
  done
}

key_file() { echo "$ENCLAVE_HOME/keys/$1.pem"; }

# An unlocked home whose passcode is in the file `right`. `wrong` and `new` hold others. Its keys are `plain`, `each`
# (the passcode at every use), `unlocked` and `first` (after the first unlock).
with_passcode() {
  keys plain
  echo sesame >right
  echo barley >wrong
  echo 'wheat and rye' >new
  enclave passcode set --passcode-file right
  enclave key create each --require passcode
  enclave key create unlocked --accessible when-unlocked
  enclave key create first --accessible after-first-unlock
}

# with_wallet [passcode]: the wallet `w` holds the file `seed`, and its recovery key is in `recovery`. `words` is a
# backup's password. With `passcode`, the wallet has the default rules, and the passcode is in `right`.
with_wallet() {
  echo 'legal winner thank year wave sausage' >seed
  echo 'six or more words' >words
  echo sesame >right
  if [[ ${1-} == passcode ]]; then
    enclave passcode set --passcode-file right
    enclave wallet create w seed --recovery-out recovery --passcode-file right
  else
    enclave wallet create w seed --recovery-out recovery --require none
  fi
}

# Other programs

# tpm2_openssl SUBCOMMAND ARGUMENT...: OpenSSL with the TPM's provider.
tpm2_openssl() { openssl "$1" -provider tpm2 -provider default -propquery '?provider=tpm2' "${@:2}"; }

# traced CALLS ARGUMENT...: strace, under which a sanitizer's leak check cannot run. prctl is refused, since only root
# sees the paths of a program that has forbidden dumps.
traced() { ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 strace -f -e "trace=$1,prctl" -e inject=prctl:error=EPERM "${@:2}"; }

enclave_peer() { "$PYTHON" -B "$REPOSITORY/Examples/python/enclave_peer.py" "$@"; }

# build_preload NAME FLAG...: compiles NAME.c, from beside this file, to ./NAME.so.
build_preload() { clang -shared -fPIC "$REPOSITORY/Tests/Support/scenarios/$1.c" -o "$1.so" "${@:2}"; }

# age_key NAME FLAG...: makes the key, its identity NAME.id, its recipient NAME.to, and NAME.age from `message`.
age_key() {
  local age
  enclave key create "$@"
  enclave age identity -k "$1" -o "$1.id"
  enclave key public "$1" --format age -o "$1.to"
  # Encrypting must take no plugin.
  age=$(command -v age)
  env PATH=/nowhere "$age" -R "$1.to" -o "$1.age" message
}

# Boots

# reboot_tpm: the PCRs start afresh, and the home is locked.
reboot_tpm() {
  tpm2_shutdown -c
  swtpm_ioctl --unix "${ENCLAVE_TPM#*path=}.ctrl" -i
  tpm2_startup -c
}

# extend PCR TEXT...
extend() {
  local text
  for text in "${@:2}"; do tpm2_pcrextend "$1:sha256=$(printf %b "$text" | sha256sum | cut -c-64)"; done
}

# Security keys

security_key() { "$PYTHON" -B "$REPOSITORY/Tests/Support/security_key.py" "$@"; }

# make_token NAME: a FIDO2 token that is not plugged in, and ends with the test. Files in NAME/ steer it.
make_token() {
  if [[ ! -d usb ]]; then
    mkdir usb
    build_preload token_sockets -lfido2
    export TOKENS=usb LD_PRELOAD=$PWD/token_sockets.so
  fi
  mkdir "$1"
  security_key serve "$1" >/dev/null 2>"$1/log" &
  eventually test -S "$1/socket"
}

# plug NAME...: from now on, just these tokens are plugged in.
plug() {
  local name
  rm -f usb/*
  for name; do ln -s "../$name" usb/; done
}

# plug_same_token SEED PIN: plugs in `token`, which is the same one for the same file SEED. Only `with_token` sees it.
plug_same_token() {
  mkdir usb token
  cp "$1" token/seed
  cp "$2" token/pin
  build_preload token_sockets -lfido2
  # Not through a function, so that the job is the token itself, and `kill` ends it.
  "$PYTHON" -B "$REPOSITORY/Tests/Support/security_key.py" serve token &>/dev/null &
  eventually test -S token/socket
  plug token
}

with_token() { TOKENS=usb LD_PRELOAD=$PWD/token_sockets.so "$@"; }

# was_touched NAME COUNT: so many touches have come since the last call.
was_touched() {
  touch "$1/touches"
  wc -l <"$1/touches" | is "$2" || return
  rm "$1/touches"
}

# The agent

# serve NAME FLAG...: an agent at NAME.sock, which logs to NAME.log, has its ID in NAME.pid and ends with the test.
serve() {
  ENCLAVE_ASKPASS=${ENCLAVE_ASKPASS:-} enclave agent --socket "$1.sock" "${@:2}" >/dev/null 2>"$1.log" &
  echo $! >"$1.pid"
  until enclave key list --agent "$1.sock" >/dev/null 2>&1; do
    kill -0 $! || fail "The agent ended: $(<"$1.log")" || return
    sleep 0.02
  done
}

# through NAME ARGUMENT...: the command as a client of that agent, with no TPM and no home.
through() { ENCLAVE_AGENT=$PWD/$1.sock ENCLAVE_TPM=device:/dev/null ENCLAVE_HOME=/dev/null/home enclave "${@:2}"; }

# answering FILE: from now on, agents get their secrets from an askpass program that gives this file. Each question is
# a line of `asked`.
answering() {
  cat >ask <<'PROGRAM'
#!/bin/sh
printf '%s\n' "$1" | paste -sd ' ' >>asked
exec cat answer
PROGRAM
  chmod +x ask
  cp "$1" answer
  touch asked
  export ENCLAVE_ASKPASS=$PWD/ask
}

# was_asked COUNT: so many questions have come since the last call.
was_asked() {
  wc -l <asked | is "$1" || fail "$(<asked)" || return
  cp asked last-asked
  : >asked
}

# The SSH agent

# start_agent FLAG...: an agent at agent.sock, which logs to agent.log and ends with the test.
start_agent() {
  export SSH_AUTH_SOCK=$PWD/agent.sock
  ENCLAVE_ASKPASS=${ENCLAVE_ASKPASS:-false} enclave ssh-agent --socket agent.sock "$@" >/dev/null 2>agent.log &
  until ssh-add -l >/dev/null 2>&1; do
    kill -0 $! || fail "The agent ended: $(<agent.log)" || return
    sleep 0.02
  done
}

# agent_signs KEY: ssh-keygen signs through the agent at agent.sock, and then checks the signature.
agent_signs() {
  local stem
  stem=$(mktemp -p .)
  enclave key public "$1" --format ssh >"$stem.pub" &&
    SSH_AUTH_SOCK=$PWD/agent.sock ssh-keygen -q -Y sign -n file -f "$stem.pub" <message >"$stem.sig" &&
    ssh-keygen -Y verify -n file -I me -f <(echo "me $(<"$stem.pub")") -s "$stem.sig" <message >/dev/null
}

# Enrollment, with one shell as both client and server

AUDIENCE=https://bank.example

# CLOCK, as in `CLOCK=+6m check signed`, moves the time that the commands below see.
clocked() { if [[ ${CLOCK-} ]]; then faketime --exclude-monotonic -f "$CLOCK" "$@"; else "$@"; fi; }

peer() { TSS2_LOG=all+none "$PYTHON" -B "$REPOSITORY/Tests/Integration/EnrollmentTests/peer/$1.py" "${@:2}"; }
# Under `Scripts/test fleet`, a file names a registry in PostgreSQL.
verifier() {
  local db=registry
  if [[ -f postgres-url ]]; then db=$(<postgres-url); fi
  clocked enclave verifier --db "$db" "$@"
}
request() { clocked enclave enroll request -k "$@"; }
challenge() { verifier challenge --roots roots.pem "$@"; }
respond() { clocked enclave enroll respond --audience "$AUDIENCE" -k "$@"; }
accept() { verifier accept --audience "$AUDIENCE" "$@"; }
sign() { clocked enclave request sign --audience "$AUDIENCE" message -k "$@"; }
check() { verifier check --audience "$AUDIENCE" "$@"; }

# answer KEY ACCOUNT FLAG...: all but the last step, which leaves KEY.request, KEY.challenge and KEY.response.
answer() {
  request "$1" "${@:3}" >"$1.request"
  challenge --account "$2" "$1.request" >"$1.challenge"
  respond "$1" "$1.challenge" >"$1.response"
}

enrol() {
  answer "$@"
  accept "$1.response" >"$1.id"
}

# tokens ACCOUNT,... COUNTER...: a token for each account, and its OTPs in ACCOUNT.COUNTER.
tokens() {
  local name
  peer yubikey "$@"
  for name in ${1//,/ }; do verifier add-token --account "$name" "$name.csv"; done
}

# rejects REASON COMMAND...: the verifier refuses for this reason.
rejects() { ends_with 1 "${@:2}" --json | jq -r .error.reason | is "$1"; }

base64url() { basenc -w0 --base64url "$@" | tr -d =; }
