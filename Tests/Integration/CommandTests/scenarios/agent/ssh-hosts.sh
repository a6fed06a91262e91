#!/usr/bin/env bash
# A real ssh's prompt names the host, by each kind of host key. A forwarded request is marked, and is never reused.
with_passcode
enclave key public each --format ssh >authorized_keys
cp authorized_keys each.pub
echo "guest:x:1000:1000::$PWD:/bin/sh" >passwd
printf '%s\n' "HostKey $PWD/host" 'AuthorizedKeysFile authorized_keys' 'StrictModes no' >sshd_config
cat >ssh_config <<CONFIGURATION
ProxyCommand unshare --map-root-user --mount bash ${BASH_SOURCE[0]%/*/*}/parts/sshd.sh
User guest
BatchMode yes
IdentitiesOnly yes
IdentityFile $PWD/each.pub
UserKnownHostsFile $PWD/.ssh/known_hosts
GlobalKnownHostsFile none
CONFIGURATION
mkdir .ssh
export HOME=$PWD SSH_AUTH_SOCK=$PWD/ssh.sock REPOSITORY
answering right
serve a --ssh-socket ssh.sock --reuse 1h

for kind in 'ecdsa -b 256' 'ecdsa -b 384' 'ecdsa -b 521' 'rsa -b 2048' ed25519; do
  rm -f host host.pub
  # shellcheck disable=SC2086
  ssh-keygen -q -t $kind -N '' -f host
  echo "elsewhere,server $(<host.pub)" >.ssh/known_hosts
  enclave lock
  ssh -F ssh_config server true
  was_asked 1
  has "login as \"guest\" to \"server\" ($(ssh-keygen -lf host.pub | cut -d' ' -f2))" '/ssh" (pid ' <last-asked
done
ssh-keygen -H -f .ssh/known_hosts
enclave lock
ssh -F ssh_config guest@server true
was_asked 1
has 'to "server" (SHA256:' <last-asked

sign='ssh-keygen -q -Y sign -n git -f each.pub <message >/dev/null'
ssh -F ssh_config -A server "$sign && $sign"
was_asked 2
has 'FORWARDED from "server"' <last-asked
fails grep -q 'also lets' last-asked
tail -3 a.log | jq -r .forwarded | is false true true
