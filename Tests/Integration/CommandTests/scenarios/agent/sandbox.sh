#!/usr/bin/env bash
# In a sandbox that hides the home and the TPM, an app has what its socket names, and two apps share a common group.
# Needs: mounts
keys mail bank
echo seed >seed
for wallet in mine other; do enclave wallet create "$wallet" seed --recovery-out "$wallet.key" --require none; done
for group in mail bank common ''; do echo "of $group" | enclave secret set --service s --account a ${group:+--group "$group"}; done
serve mail -k mail --group mail --group common --wallet="$(enclave wallet show mine --json | jq -r .thumbprint)" --ssh-socket ssh.sock
serve bank -k bank --group bank --group common

# app NAME ARGUMENT...: the command in a mount namespace with a socket of its own, and neither the home nor the TPM.
app() {
  mkdir -p inside
  touch inside/socket
  # shellcheck disable=SC2016
  ENCLAVE_AGENT=$PWD/inside/socket unshare -m sh -ec '
    mount --bind "$0.sock" inside/socket
    for socket in *.sock "$1"; do mount --bind /dev/null "$socket"; done
    mount -t tmpfs none "$ENCLAVE_HOME"
    shift
    exec enclave "$@"' "$1" "${ENCLAVE_TPM#*path=}" "${@:2}"
}
if [[ $ENCLAVE_TPM == swtpm:* ]]; then refuses 8 -- app mail status; else app() { through "$@"; }; fi

app mail key list | cut -d' ' -f1 | is mail
SSH_AUTH_SOCK=ssh.sock ssh-add -L | cut -d' ' -f3 | is mail
app mail sign -k mail message >sig
openssl dgst -sha256 -verify mail.pub -signature sig message
for key in bank absent; do
  refuses 12 "does not serve the key \"$key\"" -- app mail sign -k "$key" message
  refuses 12 -- app mail key public "$key"
  refuses 12 -- app mail key certificate "$key"
done
app mail wallet open mine | is seed
refuses 12 'does not serve' -- app mail wallet open other
refuses 12 'does not serve' -- app bank wallet open mine

app mail secret list --json | jq -r '.[].group' | is common mail
echo shared | app mail secret set --service s --account new --group common
app bank secret get --service s --account new --group common | is shared
refuses 12 -- app mail secret list --group bank
for group in bank ''; do
  refuses 12 -- app mail secret get --service s --account a ${group:+--group "$group"}
  refuses 12 -- app mail secret get --service s --account absent ${group:+--group "$group"}
  refuses 12 -- app mail secret set --service s --account a ${group:+--group "$group"} message
  refuses 12 -- app mail secret delete --service s --account a ${group:+--group "$group"}
  enclave secret get --service s --account a ${group:+--group "$group"} | is "of $group"
done
