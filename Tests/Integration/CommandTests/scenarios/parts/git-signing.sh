#!/usr/bin/env bash
# git-signing.sh START SIGN: git verifies a commit that was signed by the guide's two blocks of commands.
export XDG_RUNTIME_DIR=$PWD
eval "$1" >/dev/null
agent=$!
trap 'kill "$agent"' EXIT
unset "${!GIT_@}"
export GIT_CONFIG_NOSYSTEM=1
git init -q repository
cd repository || exit
git config user.name Test
git config user.email test@example.org
eval "$2" >../printed
is_empty <../printed
git log --format='%G? %GS' | is 'G test@example.org'
