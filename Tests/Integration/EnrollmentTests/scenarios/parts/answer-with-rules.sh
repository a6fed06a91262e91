#!/usr/bin/env bash
# answer-with-rules.sh KEY FLAGS: makes a key with these rules, and leaves its answer to a challenge in `response`.
read -ra flags <<<"$2"
password=()
if [[ $2 == *password* ]]; then password=(--password-file word); fi
enclave key create "$1" "${flags[@]}" "${password[@]}"
request "$1" | challenge --account alice >c
respond "$1" c --passcode-file code "${password[@]}" >response
