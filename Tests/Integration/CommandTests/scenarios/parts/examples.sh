# shellcheck shell=bash
# Runs examples from the command table, for DocumentationTests. Each function takes the lines to run as its arguments.

same() { test "$1" = "$2" || { echo "Got '$1', and not '$2'." >&2 && return 1; }; }

# Each runs in a folder that holds whatever it reads and nothing that it writes.
run_key_examples() {
  local line key
  key=$(enclave key show release --json | jq -r .file)
  mkdir given
  cd given || return
  cp ../release.pub .
  cp release.pub peer.pub
  cp "$key" release.key
  openssl genpkey -provider tpm2 -provider default -propquery '?provider=tpm2' \
    -algorithm EC -pkeyopt group:P-256 -out server-key.pem
  echo notes >notes.txt
  enclave sign -k release notes.txt -o notes.sig
  enclave encrypt -k release notes.txt -o notes.enc
  openssl req -x509 -newkey ed25519 -nodes -keyout ca.key -subj /CN=ca -out ca.pem
  enclave csr -k release --subject /CN=me | openssl x509 -req -CA ca.pem -CAkey ca.key -out chain.pem
  seq 3 >audit.log
  enclave sign -k release --lines audit.log -o audit.sigs
  echo sesame | tee passcode.txt >new.txt
  enclave setup --lockout-password-out lockout.txt
  openssl genpkey -algorithm EC -pkeyopt group:P-256 -out group.key
  enclave key import-request -o request.pem
  enclave key wrap --request request.pem --private-key group.key -o wrapped.pem
  cd ..

  for line; do
    echo "Example: $line" >&2
    rm -rf work
    cp -r given work
    cp given/release.key "$key"
    cd work || return
    run_key_example "$line" "$key"
    cd ..
  done
}

run_key_example() {
  local line=$1 written=
  case $line in
    *passcode* | *lock*) enclave passcode set --passcode-file passcode.txt || test $? = 4 ;;
    *doctor) enclave key delete payments -y && enclave key delete mail -y ;;
    *'key create release') rm "$2" ;;
    *'key certificate release') enclave key certificate release chain.pem ;;
  esac
  if [[ $line == *' -o '* ]]; then written=${line##* -o }; fi
  rm -f "$written"

  line=${line/tail -f/tail}
  line=${line/man -l -/groff -man -Tascii}
  case $line in
    'enclave ssh-agent'*)
      eval "exec $line" &
      until SSH_AUTH_SOCK=agent.sock ssh-add -l; do
        kill -0 $!
        sleep 0.05
      done
      kill $!
      ;;
    'enclave agent'*)
      eval "exec $line" &
      until enclave key show release --agent "$(cut -d' ' -f4 <<<"$line")"; do
        kill -0 $!
        sleep 0.05
      done
      kill $!
      ;;
    *'completions zsh'*) zsh -fec "autoload compinit; compinit -u -D; $line" ;;
    *'completions fish'*) fish --no-config -c "$line" ;;
    *) eval "$line" ;;
  esac
  [[ -z $written ]] || test -s "$written"
}

# Answers a prompt for a passphrase from words.txt, and any other with the passcode.
answer_prompts() {
  echo 'six or more words' >words.txt
  cat >askpass <<'END'
#!/bin/sh
case $1 in *assphrase*) cat words.txt ;; *) echo sesame ;; esac
END
  chmod +x askpass
  export ENCLAVE_ASKPASS=$PWD/askpass
}

# Whatever an example makes or changes must hold the seed afterwards.
run_wallet_examples() {
  local line
  answer_prompts
  echo seed >seed.txt
  enclave wallet create given seed.txt --recovery-out coins.recovery
  for line; do
    echo "Example: $line" >&2
    rm -f new.*
    cp given coins.wallet
    if [[ $line == *'wallet update'* ]]; then echo earlier | enclave wallet update coins.wallet; fi
    eval "$line"
    same "$(enclave wallet open coins.wallet)" seed
    if [[ $line == *new.wallet* ]]; then same "$(enclave wallet open new.wallet)" seed; fi
  done
  same "$(<seed.out)" seed
  same "$(enclave wallet show coins.wallet --json | jq .recoveryKey)" true
}

# Each example feeds the next, and the first stores the secret again once it is deleted.
run_secret_examples() {
  local line
  answer_prompts
  echo token >notes.txt
  for line; do
    echo "Example: $line" >&2
    eval "$line"
    if [[ $line == *'secret delete'* ]]; then eval "$1"; fi
  done
  same "$(enclave secret get --service api --account ci)" token
}

# The YubiKey's public ID is the one that the example of `revoke` names.
run_enrollment_examples() {
  local line
  token() { /usr/bin/python3 "$SOFT_TOKEN" "$@"; }
  enclave key create release
  enclave key create issuing
  echo notes >notes.txt
  token new random | sed 's/,vv[a-z]*,/,vvccccfiluij,/' >tokens.csv
  jq '.public_id = "vvccccfiluij"' random >token
  token touch token >otp.txt
  token touch token >next-otp.txt
  local support=${BASH_SOURCE[0]%/Tests/*}/Tests/Support
  PYTHONPATH=$support:$support/scenarios /usr/bin/python3 -B "${BASH_SOURCE[0]%/*}/passkey_responses.py"
  for line; do
    echo "Example: $line" >&2
    eval "$line"
  done
  same "$(enclave verifier list --db bank.db --json | jq -r '.enrollments[].state')" active
}
