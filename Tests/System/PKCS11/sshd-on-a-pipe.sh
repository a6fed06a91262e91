#!/usr/bin/env bash
# Runs sshd for one login on standard input and output, with the files `host` and `authorized` of this folder.
# It is the one user of a namespace, so it needs no port, no root and no account.
set -euo pipefail
REPOSITORY=$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/../../..")
export REPOSITORY

echo "guest:x:1000:1000::$PWD:/bin/sh" >passwd
printf '%s\n' "HostKey $PWD/host" "AuthorizedKeysFile authorized" "StrictModes no" >sshd_config
exec unshare --map-root-user --mount bash "$REPOSITORY/Tests/Integration/CommandTests/scenarios/parts/sshd.sh"
