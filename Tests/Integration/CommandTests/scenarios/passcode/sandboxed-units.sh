#!/usr/bin/env bash
# Under what ProcSubset=pid and PrivateUsers=yes do, the lock state is still the user's own, or `lock` says why not.
# Needs: mounts
# Needs: root
if [[ ${1-} != inside ]]; then
  # A user namespace has a keyring of its own, which stands for the machine's here.
  exec unshare --user --map-user=4321 --map-group=4321 --keep-caps --mount --pid --fork --mount-proc \
    env -u ENCLAVE_RUNTIME_DIR -u XDG_RUNTIME_DIR BASH_ENV="$REPOSITORY/Tests/Support/scenarios/library.sh" \
    bash -eEuo pipefail "$0" inside
fi
mount -t tmpfs tmpfs /dev/shm
subset() { unshare --mount sh -c 'mount -t proc -o subset=pid proc /proc && exec "$@"' - "$@"; }
private() { unshare --user --map-current-user "$@"; }
both() { subset unshare --user --map-current-user "$@"; }
with_passcode
enclave vault init notes --passphrase-file right
find /dev/shm -name '*.token' | is_empty

for unit in subset private; do
  enclave unlock --passcode-file right
  "$unit" enclave status --json | jq .unlocked | is true
  "$unit" enclave sign -k unlocked message >signature
  "$unit" enclave lock --json | jq .revoked | is true
  refuses 6 -- enclave sign -k unlocked message
  "$unit" enclave unlock --passcode-file right
  signs unlocked
  signs first

  enclave vault unlock notes --passphrase-file right
  "$unit" enclave vault lock notes
  refuses 6 -- enclave vault list notes
done

enclave unlock --passcode-file right
refuses 8 'may still be unlocked' PrivateUsers -- both enclave lock
refuses 8 'may still be unlocked' PrivateUsers -- both enclave vault lock notes
refuses 6 'cannot see' -- both enclave sign -k unlocked message
both enclave status --json | jq .lockInDoubt | is true
both enclave unlock --passcode-file right
signs unlocked
both enclave lock
refuses 6 -- enclave sign -k unlocked message
