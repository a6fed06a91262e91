# shellcheck shell=bash
# Functions for the tests of the enrollment example. Those that reach its server take its address from URL.

export OTP_FILE=otp

token() { /usr/bin/python3 Examples/enrollment/soft_token.py "$@"; }

# Puts a new OTP in OTP_FILE.
press() { token touch "${1:-token}" >otp; }

client() { Examples/enrollment/client.sh "$URL" "${KEY:-laptop}" "$@"; }

# Sends standard input to a path, and prints the answer and its status.
post() { curl -sS --noproxy 127.0.0.1 --data-binary @- -w '%{http_code}' "${@:2}" "$URL$1"; }

sign() { enclave request sign -k laptop --audience "$URL$1"; }

verifier() { enclave verifier --db registry "$@"; }

set_up() {
  # This account would be a flag, were it passed as a word of its own.
  token new token | verifier add-token --account=--force
  token new other-token | verifier add-token --account bob
  enclave key create laptop
  enclave key create second
  printf 'Pay 10' >order
}
