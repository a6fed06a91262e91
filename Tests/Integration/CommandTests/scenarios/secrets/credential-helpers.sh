#!/usr/bin/env bash
# Git itself, and Docker's protocol, keep credentials in the keychain with no bus.
mkdir bin
for name in git docker; do ln -s "$(command -v enclave)" "bin/$name-credential-enclave"; done
export PATH=$PWD/bin:$PATH GIT_CONFIG_NOSYSTEM=1 GIT_TERMINAL_PROMPT=0 GIT_ASKPASS=
git config --global credential.helper enclave
tell() { printf '%s\n' url=https://git.example:8443/repo "${@:2}" '' | git credential "$1"; }

fails tell fill
tell approve username=me 'password=pä ss=1'
tell approve username=you password=other
tell fill username=me | has 'password=pä ss=1'
tell fill | has username=you password=other
enclave secret get 'git:https:%2F%2Fgit.example:8443/me' | has 'pä ss=1'
printf 'url=https://git.example\n' | fails git credential fill
tell reject username=me password=stale
tell fill username=me | has 'password=pä ss=1'
tell reject username=me 'password=pä ss=1'
fails tell fill username=me

oauth=(protocol=https host=oauth.example username=me password=token oauth_refresh_token=again)
printf '%s\n' "${oauth[@]}" | git-credential-enclave store
printf '%s\n' "${oauth[@]:0:2}" | git-credential-enclave get | is "${oauth[@]:2}"
printf '%s\n' "${oauth[@]}" | git-credential-enclave unknown | is_empty

helper() { docker-credential-enclave "$1" || echo "status $?"; }
echo registry.example | helper get | is 'credentials not found in native keychain' 'status 1'
for user in me '<token>'; do
  jq -n --arg user "$user" '{ServerURL: "registry.example", Username: $user, Secret: "a\"b\n"}' | helper store | is_empty
done
echo registry.example | helper get | jq -c . | is '{"ServerURL":"registry.example","Username":"<token>","Secret":"a\"b\n"}'
helper list | jq -c . | is '{"registry.example":"<token>"}'
echo '{}' | helper store | has ServerURL 'status 1'

# A fault is not an absence.
echo registry.example | ENCLAVE_TPM=device:/dev/null helper get >answer
has TPM 'status 1' <answer
fails grep 'not found in' answer
printf '%s\n' "${oauth[@]:0:2}" | refuses 8 -- env ENCLAVE_TPM=device:/dev/null git-credential-enclave get
echo registry.example | helper erase | is_empty
helper list | is '{}'
