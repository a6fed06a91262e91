#!/bin/sh
# Signs a webhook's body with a key in the TPM, and prints the headers to send with it:
#
#   sign-webhook.sh webhooks body.json > headers
#   curl --header @headers --data-binary @body.json "$URL"
#
# The signature covers "TIMESTAMP.BODY", so that the receiver can refuse an old delivery.
set -eu

if [ $# -ne 2 ]; then
  echo "Usage: sign-webhook.sh KEY_NAME BODY_FILE" >&2
  exit 2
fi
key=$1
body=$2

# The message goes through a file because a failure in the middle of a pipe would get half a message signed.
message=$(mktemp)
trap 'rm -f "$message"' EXIT
timestamp=$(date +%s)
printf '%s.' "$timestamp" >"$message"
cat -- "$body" >>"$message"

signature=$(enclave sign --key="$key" --encoding base64 "$message")
printf 'Webhook-Timestamp: %s\nWebhook-Signature: %s\n' "$timestamp" "$signature"
