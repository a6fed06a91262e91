#!/usr/bin/env bash
# ssh-login.sh SERVER START EXPORT LOGIN: a real server lets the key log in, by the guide's three blocks of commands.
# SERVER runs sshd over a pipe, as the one user of a namespace, so it needs no port, no root and no account.
echo "guest:x:1000:1000::$PWD:/bin/sh" >passwd
cat >sshd_config <<CONFIGURATION
HostKey $PWD/host
AuthorizedKeysFile authorized_keys
AuthenticationMethods publickey
StrictModes no
CONFIGURATION
cat >ssh_config <<CONFIGURATION
ProxyCommand unshare --map-root-user --mount $1
User guest
BatchMode yes
IdentityFile none
UserKnownHostsFile $PWD/known_hosts
GlobalKnownHostsFile none
CONFIGURATION
ssh() { command ssh -F ssh_config "$@"; }
ssh-keygen -q -t ed25519 -N '' -f host
echo "server $(<host.pub)" >known_hosts

export XDG_RUNTIME_DIR=$PWD
eval "$2" >/dev/null
agent=$!
trap 'kill "$agent"' EXIT
eval "$3" >printed
refuses 255 'Permission denied' -- ssh server true
cp login.pub authorized_keys
eval "$4" >>printed
is hello <printed
has 'Accepted publickey for guest' <sshd.log
