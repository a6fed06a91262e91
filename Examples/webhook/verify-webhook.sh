#!/bin/sh
# The receiver's side of sign-webhook.sh. It needs OpenSSL and the public key, but no TPM.
# It exits 0 only if the signature is good and its time is within five minutes of now.
set -eu

if [ $# -ne 3 ]; then
  echo "Usage: verify-webhook.sh PUBLIC_KEY_PEM HEADERS_FILE BODY_FILE" >&2
  exit 2
fi
public_key=$1
headers=$2
body=$3
tolerance=300

header() { tr -d '\r' <"$headers" | sed -n "s/^$1: *//Ip"; }

refuse() {
  echo "$1" >&2
  exit 1
}

# The sender chose this text, so it must be a plain number before the shell does arithmetic on it.
timestamp=$(header Webhook-Timestamp)
case $timestamp in
  '' | 0* | *[!0-9]* | ?????????????*) refuse "The delivery has no valid timestamp." ;;
esac
age=$(($(date +%s) - timestamp))
[ "${age#-}" -le "$tolerance" ] || refuse "The delivery is too old, or a clock is wrong."

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
printf '%s.' "$timestamp" | cat -- - "$body" >"$folder/message"
header Webhook-Signature | openssl base64 -d -A >"$folder/signature"
openssl dgst -sha256 -verify "$public_key" -signature "$folder/signature" "$folder/message" ||
  refuse "The signature does not match."
