# shellcheck shell=bash
# Each section follows the mishap that it is for, and has to leave a key that signs.

# Signs with the passcode in a file, and demands an exit status.
signing_exits() {
  local status=0
  enclave sign -k payments --passcode-file "$2" <<<hello >hello.sig || status=$?
  test "$status" = "$1"
}

echo old >passcode
echo new >new-passcode
enclave setup --lockout-password-out lockout-password
enclave passcode set --passcode-file passcode
enclave key create payments --require passcode

allow_tries() { tpm2_dictionarylockout --setup-parameters --max-tries "$1" --auth "$(<lockout-password)"; }

before_a_lockout() {
  allow_tries 1
  enclave sign -k payments --passcode-file new-passcode <<<hello >hello.sig || true
  signing_exits 7 passcode
}

after_a_lockout() {
  signing_exits 0 passcode
  allow_tries 32
}

before_a_forgotten_passcode() {
  enclave passcode change --passcode-file passcode --new-passcode-file <(echo forgotten)
  signing_exits 5 passcode
}

after_a_forgotten_passcode() {
  enclave key delete payments --yes
  enclave key create payments --require passcode
  signing_exits 0 new-passcode
}

before_a_cleared_tpm() {
  tpm2_clear -c platform
  signing_exits 9 new-passcode
}

after_a_cleared_tpm() { signing_exits 0 new-passcode; }

before_a_lost_or_damaged_home() {
  enclave passcode change --passcode-file new-passcode --new-passcode-file passcode
  rm "$ENCLAVE_HOME/passcode.pem"
}

after_a_lost_or_damaged_home() { signing_exits 0 passcode; }
