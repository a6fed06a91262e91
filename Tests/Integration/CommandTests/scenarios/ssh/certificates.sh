#!/usr/bin/env bash
# A certificate signs as its key does, and only if the agent serves that key.
keys served other
ssh-keygen -q -t ed25519 -N '' -f authority
for name in served other; do
  enclave key public "$name" --format ssh >"$name.pub"
  ssh-keygen -q -s authority -I laptop -n dev "$name.pub"
done
start_agent -k served

ssh-keygen -q -Y sign -n git -f served-cert.pub <message >sig
echo "dev cert-authority $(<authority.pub)" >signers
ssh-keygen -Y verify -n git -I dev -f signers -s sig <message | has ECDSA-CERT
ssh-add -T served-cert.pub

fails ssh-add -T other-cert.pub
has 'does not serve' <agent.log
