#!/usr/bin/env bash
# Nothing replaces a wallet, a backup or a recovery key by accident.
with_wallet
create() { enclave wallet create --require none "$@"; }
enclave key create k
create armored seed --armor --no-recovery
head -c 200 w >damaged
ln -s w link
sha256sum w armored damaged recovery >sums

protected() {
  refuses 4 "$2" -- enclave wallet open w -o "$1" --force
  refuses 4 "$2" -- enclave wallet backup w --backup-password-file words -o "$1" --force
  refuses 4 "$2" -- enclave sign -k k seed -o "$1" --force
}
for file in w link armored damaged; do protected "$file" 'a wallet'; done
protected recovery 'a recovery key'

enclave wallet backup w -o kept --backup-password-file words
sed s/Q/X/ recovery >typo
echo x >>typo
refuses 4 'a backup' -- enclave wallet open w -o kept --force
refuses 4 'a recovery key' -- enclave wallet open w -o typo --force
refuses 4 'a secret' -- enclave wallet backup w -o words --backup-password-file words --force
refuses 1 'replaced it' -- enclave wallet open w --expect-key "-$(printf 'A%.0s' {1..42})"

refuses 4 --force -- create w seed --no-recovery
refuses 4 'a recovery key' -- create recovery seed --no-recovery --force
refuses 4 'never replaced' -- create new seed --recovery-out recovery --force
for file in new r; do refuses 2 'recovery key' -- create new seed --recovery-out r --json -o "$file" --force; done
refuses 2 'recovery key' -- create new seed --recovery-out ./new
for place in - /dev/null; do refuses 2 'new file' -- create new seed --recovery-out "$place"; done
refuses 2 'leads into' -- create "$ENCLAVE_HOME/keys/new" seed --no-recovery
refuses 2 'leads into' -- create new seed --recovery-out "$ENCLAVE_HOME/keys/r"

sha256sum --check sums
[[ ! -e new && ! -e r ]]
create w message --no-recovery --force
enclave wallet open w | cmp - message
