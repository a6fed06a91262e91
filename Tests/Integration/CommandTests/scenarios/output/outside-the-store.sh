#!/usr/bin/env bash
# No output goes into the store, by whatever path.
keys k
state=$ENCLAVE_HOME/simulator/tpm/tpm2-00.permall
mkdir -p "$ENCLAVE_HOME/simulator/tpm"
echo state >"$state"
ln -s "$ENCLAVE_HOME/keys" folder
ln -s folder/z.pem link
for path in "$state" "$ENCLAVE_HOME/keys/z.pem" folder/z.pem folder/../keys/z.pem link; do
  refuses 2 'could destroy a key' -- enclave key create z --json -o "$path" --force
done
is state <"$state"
enclave key list | cut -d' ' -f1 | is k
enclave key public k -o "$ENCLAVE_HOME/keys.pub"
