#!/usr/bin/env bash
# Each use, refused or not, is one line of JSON that holds no secret.
with_passcode
answering right
serve a -k each -k plain --group g --ssh-socket agent.sock
through a sign -k each message >sig
refuses 12 -- through a sign -k unlocked message
refuses 6 -- through a sign -k each --no-prompt message
echo hunter2 | through a secret set --service $'s\n\e[2J' --account a --group g
through a secret get --service $'s\n\e[2J' --account a --group g | is hunter2
agent_signs plain

jq -r '[.operation, .key // .secret.account, .outcome] | join(" ")' a.log |
  is 'sign each ok' 'list-keys unlocked policy-not-met' 'sign each authentication-required' 'set-secret a ok' \
    'get-secret a ok' 'sign plain ok'
wc -l <a.log | is 6
head -1 a.log | jq -r '.digest, .thumbprint, .uid, .socket' |
  is "$(sha256sum <message | cut -d' ' -f1)" "$(enclave key show each --json | jq -r .thumbprint)" "$(id -u)" "$PWD/a.sock"
tail -1 a.log | jq -r '.program, .forwarded, .pid > 1' | is "$(realpath "$(command -v ssh-keygen)")" false true
(($(date +%s) - $(date -d "$(head -1 a.log | jq -r .time)" +%s) < 3600))
fails grep -e hunter2 -e sesame -e $'\e' a.log

enclave agent --socket full.sock >/dev/null 2>/dev/full &
eventually test -S full.sock
refuses 11 'cannot log it' -- through full sign -k plain message

serve told --reason 'To deploy'
through told sign -k each message >sig
tail -1 asked | has 'enclave" (pid ' 'To deploy'
