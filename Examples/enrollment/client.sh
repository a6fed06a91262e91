#!/bin/sh
# The device's side of server.py. It prints the server's answer, and exits 1 if that is a refusal.
#
#   client.sh URL KEY enroll              vouched for by an OTP
#   client.sh URL KEY ask ACCOUNT         approved with a passkey, on the server's page; this needs jq
#   client.sh URL KEY renew               vouched for by the key's own signature
#   client.sh URL KEY login               a signature
#   client.sh URL KEY transaction FILE    a signature over FILE, and an OTP
#
# It asks for an OTP, unless OTP_FILE names a file that holds one. If the TPM does not hold its endorsement
# certificate, name that file in EK_CERTIFICATE.
set -eu

usage() {
  echo "Usage: client.sh URL KEY enroll | ask ACCOUNT | renew | login | transaction FILE" >&2
  exit 2
}

[ $# -ge 3 ] || usage
url=${1%/}
key=$2
shift 2

otp=--ask-otp
[ -z "${OTP_FILE:-}" ] || otp=--otp-file=$OTP_FILE

# Sends a message to an endpoint. It goes by standard input, since other users can read arguments.
post() {
  answer=$(printf '%s\n' "$2" | curl --silent --show-error --fail-with-body --max-time 90 --noproxy 127.0.0.1 \
    --header 'Content-Type: application/octet-stream' --data-binary @- --url "$url$1") || {
    printf '%s\n' "$answer" >&2
    exit 1
  }
  printf '%s\n' "$answer"
}

# Signs standard input for one endpoint, and sends it there.
sign_and_post() {
  path=$1
  shift
  signed=$(enclave request sign --key="$key" --audience="$url$path" "$@")
  post "$path" "$signed"
}

enrollment_request() {
  enclave enroll request --key="$key" ${EK_CERTIFICATE:+"--endorsement-certificate=$EK_CERTIFICATE"} "$@"
}

answer_challenge() {
  response=$(printf '%s\n' "$1" | enclave enroll respond --key="$key" --audience="$url/accept")
  post /accept "$response"
}

case $1/$# in
  enroll/1)
    request=$(enrollment_request "$otp")
    challenge=$(post /enroll "$request")
    answer_challenge "$challenge"
    ;;
  ask/2)
    request=$(enrollment_request)
    asked=$(post /ask "$(printf '%s\n' "$request" | jq -c --arg account "$2" '{$account, request: .}')")
    echo "Approve this thumbprint on the server's page: $(printf '%s\n' "$asked" | jq -r .key)" >&2
    challenge='{}'
    while [ "$challenge" = '{}' ]; do
      sleep 1
      challenge=$(post /wait "$asked")
    done
    answer_challenge "$challenge"
    ;;
  renew/1)
    request=$(enrollment_request)
    challenge=$(printf '%s\n' "$request" | sign_and_post /renew)
    answer_challenge "$challenge"
    ;;
  login/1) sign_and_post /login </dev/null ;;
  transaction/2) sign_and_post /transaction "$otp" -- "$2" ;;
  *) usage ;;
esac
