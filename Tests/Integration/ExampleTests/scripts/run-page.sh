#!/usr/bin/env bash
# Runs the sections of a page in one shell, as a reader would paste them.
#
# Usage: run-page.sh STAGE SECTION...
#   STAGE     a script that provides what the page takes for granted, if that file exists. It may define functions
#             before_HEADING and after_HEADING, such as before_a_lockout. Their output is not the page's.
#   SECTION   a file NUMBER-HEADING, which holds the blocks under one heading
# shellcheck source=/dev/null
set -euo pipefail

page_hook() {
  declare -F "$1" >/dev/null || return 0
  "$1" >&2
  unset -f "$1"
}

if [[ -f $1 ]]; then source "$1" >&2; fi
for page_section in "${@:2}"; do
  page_hook "before_${page_section##*-}"
  source "$page_section"
  page_hook "after_${page_section##*-}"
done

if declare -F | grep -E ' (before|after)_' >&2; then
  echo "Those functions of $1 name no heading with a block." >&2
  exit 1
fi
