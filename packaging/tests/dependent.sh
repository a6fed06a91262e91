#!/usr/bin/env bash
# Builds the README's first program in a package that depends on a tagged version of this one, and runs it.
# SwiftPM is stricter with such a dependency than with a path: it refuses unsafe flags, and sees only what is committed.
set -euo pipefail
repository=$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/../..")

fail() {
  printf 'test: %s\n' "$*" >&2
  exit 1
}

"$repository/Scripts/setup"
work=$(realpath -- "$(mktemp -d)")
trap 'rm -rf -- "$work"' EXIT
cd "$work"

git clone --quiet --bare --no-tags -- "$repository" swift-tpm-enclave.git
git -C swift-tpm-enclave.git tag --no-sign 1.0.0 HEAD

mkdir -p Device/Sources/Device
cat >Device/Package.swift <<END
// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "Device",
  dependencies: [.package(url: "file://$work/swift-tpm-enclave.git", from: "1.0.0")],
  targets: [.executableTarget(name: "Device", dependencies: [$(grep '^\.product(' "$repository/README.md")])])
END
program=Device/Sources/Device/main.swift
# A program starts with an import, and a line of Package.swift does not.
awk '/^```$/ && inside { exit } previous == "```swift" && /^import / { inside = 1 } inside; { previous = $0 }' \
  "$repository/README.md" >$program
if ! grep -q 'key\.signature(' $program || ! grep -q 'key\.decrypt(' $program; then
  fail "The README's first program no longer signs and decrypts."
fi

swift build --package-path Device --cache-path "$work/cache" &>build.log || fail "It does not build:"$'\n'"$(<build.log)"
! grep -i 'warning:' build.log >&2 || fail "The build gave those warnings."
echo "ok: it builds without a warning"

"$repository/Tests/Support/with-swtpm" -- Device/.build/debug/Device >output
diff <(sed -n 's|.*// prints: ||p' $program) output >&2 || fail "It did not print what the README says."
echo "ok: it signs and decrypts"
