#!/usr/bin/env bash
# Commits a working tree, less what it ignores, to the branch main of a bare repository, as if it had been pushed there.
# Only what changed is committed, so a package that depends on the repository builds incrementally.
#
# Usage: publish.sh TREE REPOSITORY
set -euo pipefail

unset "${!GIT_@}"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
[[ -d $2 ]] || git init --quiet --bare --initial-branch main "$2"

cd "$1"
export GIT_DIR=$2 GIT_WORK_TREE=$1
git add --all
git diff --cached --quiet || git -c user.name=Test -c user.email=test@example.org commit --quiet --message Publish
