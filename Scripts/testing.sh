# shellcheck shell=bash
# What Scripts/test and its suites share. They source it.

repository=$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/..")

# The distribution's Python, with the harness within reach. The checks are assertions, which PYTHONOPTIMIZE removes.
python=(env -u PYTHONOPTIMIZE "PYTHONPATH=$repository/Tests/Support:$repository/Tests/Support/scenarios:$repository/Examples/python" /usr/bin/python3 -B)

say() { printf 'test: %s\n' "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

# Ends a suite whose arguments are wrong.
usage_error() {
  sed -n 's/^# \(Usage: .*\)/\1/p' "$0" >&2
  exit 2
}

# Usage: list_if_asked MAIN.py ARGUMENT...
# Naming the cases takes no build and no root.
list_if_asked() {
  local argument
  for argument in "${@:2}"; do
    if [[ $argument == --list ]]; then exec "${python[@]}" "$@"; fi
  done
}

# Usage: need_programs debug | release
# Exports ENCLAVE_PROGRAM. If it is set already, nothing is installed or built.
need_programs() {
  if [[ -z ${ENCLAVE_PROGRAM:-} ]]; then
    if [[ $1 == release ]]; then
      "$repository/Scripts/setup" --demo
      "$repository/Scripts/build" >&2
    else
      "$repository/Scripts/setup" --tests
      swift build --package-path "$repository" >&2
      "$repository/Scripts/build-modules" "$repository/.build/debug"
    fi
    ENCLAVE_PROGRAM=$repository/.build/$1/enclave
  fi
  [[ -f $ENCLAVE_PROGRAM && -x $ENCLAVE_PROGRAM ]] || fail "$ENCLAVE_PROGRAM is not a program. Check ENCLAVE_PROGRAM."
  ENCLAVE_PROGRAM=$(realpath -- "$ENCLAVE_PROGRAM")
  export ENCLAVE_PROGRAM
}

need_modules() {
  local folder=${ENCLAVE_PROGRAM%/*} module
  for module in libenclave-pkcs11.so pam_enclave.so; do
    [[ -f $folder/$module ]] || fail "There is no $module. Run: Scripts/build-modules $folder"
  done
}

# Sets `as_root`, and `isolated`: what runs a command as the first process of new namespaces, with a bare environment.
# All that the command starts ends with it.
need_namespaces() {
  as_root=()
  if ((EUID != 0)); then
    type -P sudo >/dev/null || fail "This needs root, and there is no sudo here."
    as_root=(sudo)
  fi
  isolated=("${as_root[@]}" unshare --mount --pid --net --ipc --fork --kill-child --mount-proc)
  isolated+=(env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8)
  "${isolated[@]}" true || fail "This machine does not let root make namespaces. A container has to be privileged."
}

# Sets `reports`: a folder that a sanitizer may write to as any user, and that goes when the suite ends.
make_reports_folder() {
  reports=$(mktemp -d)
  trap 'rm -rf -- "$reports"' EXIT
  chmod 1777 "$reports"
}

# Usage: refuse_reports PATTERN
refuse_reports() {
  local found
  mapfile -t found < <(grep -sl "$1" "$reports"/report.*)
  ((${#found[@]})) || return 0
  tail --verbose --lines +1 "${found[@]:0:5}" >&2
  fail "${#found[@]} processes made a report."
}

# Names each set of vectors that a test reads, and where those tests are.
say_skipped_vectors() {
  [[ -z ${ENCLAVE_VECTORS:-} ]] || return 0
  say "With no ENCLAVE_VECTORS, the tests marked .needsVectors are skipped. Tests/README.md says where to get each set."
  (cd "$repository" && grep -rEo --include='*.swift' 'Vectors\.(data|path)\("[^/"]+' Tests) |
    sed -E 's|^(.*):.*"(.*)$|\2 \1|' | sort -u | xargs -r printf '  skipped: %-12s in %s\n' >&2 || true
}
