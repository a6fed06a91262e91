#!/usr/bin/env bash
# Takes /throwaway/package.deb through its life, in the root that enter.sh made.
set -euo pipefail

if [[ $PPID != 1 || $0 != /throwaway/checks.sh ]]; then
  echo "This would change the machine itself. Run Scripts/test package." >&2
  exit 1
fi

package=swift-tpm-enclave
archive=/throwaway/package.deb
user=tester_of_package
state=/var/lib/enclave-presenced
pam=/etc/pam.d/enclave-biometry
enabled=/etc/systemd/system/sockets.target.wants/enclave-presenced.socket

checks=(
  unpacked_it_runs_the_demo_with_no_swift
  it_installs_and_enables_only_the_socket
  pam_loads_the_module_and_logins_go_on
  git_and_docker_find_their_helpers
  its_programs_are_stripped_and_their_flags_are_in_the_manual
  each_shell_finds_its_completions
  it_depends_on_what_it_loads
  p11_kit_finds_the_module_and_it_signs
  an_upgrade_keeps_keys_and_settings
  removing_it_keeps_keys_and_settings
  purging_it_keeps_keys_and_nothing_else
  installed_again_it_uses_the_same_keys
  by_hand_the_module_and_units_come_and_go
)

unpacked_it_runs_the_demo_with_no_swift() {
  dpkg-deb --extract $archive /tmp/unpacked
  as_user bash -c '((EUID != 0)) && ! type -P swift' || fail "The user is root, or has Swift."
  quietly as_user ENCLAVE_PROGRAM=/tmp/unpacked/usr/bin/enclave /throwaway/Scripts/demo
}

it_installs_and_enables_only_the_socket() {
  install_package $archive
  local units unit
  [[ $(find /etc/systemd -name 'enclave-*') == "$enabled" && -f $enabled ]] || fail "The wrong units are enabled."
  mapfile -t units < <(dpkg --listfiles $package | grep '\.service$')
  ((${#units[@]} == 4)) || fail "The services are: ${units[*]}"
  for unit in "${units[@]}"; do
    quietly dpkg --search "$(sed -n 's/^ExecStart=\([^ ]*\).*/\1/p' "$unit")"
  done
  quietly dpkg --search $pam /usr/share/polkit-1/actions/org.swift-tpm-enclave.approve.policy
  quietly dpkg --search /usr/lib/systemd/user/enclave-{agent.socket,agent.service,secret-service.service}
  [[ -z $(stacks_with_module) ]] || fail "The PAM module is on unasked."
  [[ $(dpkg --listfiles $package) != *dbus-1* ]] || fail "The bus could start a service of ours unasked."
}

pam_loads_the_module_and_logins_go_on() {
  quietly pam-auth-update --enable enclave
  [[ $(stacks_with_module) == "common-auth common-password" ]] || fail "The module is in: $(stacks_with_module)"
  quietly chpasswd <<<"$user:a long password"
  quietly as_user su -c true $user <<<"a long password"
  quietly env LD_DEBUG=files chpasswd <<<"$user:another long password"
  grep -q 'calling init: .*/pam_enclave.so' /tmp/output || fail "libpam does not find the module."
}

git_and_docker_find_their_helpers() {
  local helper
  for helper in {git,docker}-credential-enclave; do
    [[ $(type -P "$helper") -ef /usr/bin/enclave ]] || fail "$helper is not the command."
    quietly man "$helper"
  done
}

its_programs_are_stripped_and_their_flags_are_in_the_manual() {
  local program page flag
  for program in enclave age-plugin-enclave enclave-presenced; do
    [[ $(readelf --sections "$(type -P $program)") != *.symtab* ]] || fail "$program is not stripped."
    page=$(man $program)
    for flag in $($program --help | grep -E '^ +-' | grep -oE -- '--[a-z-]+'); do
      [[ $page == *"$flag"* ]] || fail "The manual page of $program lacks $flag."
    done
  done
}

# shellcheck disable=SC2016 # Each shell expands its own.
each_shell_finds_its_completions() {
  quietly as_user bash -c '. /usr/share/bash-completion/completions/enclave && complete -p enclave'
  quietly as_user zsh -c 'autoload compinit && compinit -D -u && [[ $_comps[enclave] == _enclave ]]'
  [[ $(as_user fish -c 'complete -C "enclave wal"') == wallet* ]] || fail "fish does not complete a command."
}

it_depends_on_what_it_loads() {
  local library owner libraries
  enclave_for_user key create device
  enclave_for_user key public device >/tmp/device.pem
  echo hunter2 | as_user LD_DEBUG=files enclave --tpm simulator secret set --service mail --account me 2>/tmp/loader.log
  enclave_for_user simulator stop
  libraries=$(sed -n 's/.*file=\(lib[^ ]*\) .*dynamically loaded by.*/\1/p' /tmp/loader.log | sort -u)
  [[ $libraries == *sqlite* && $libraries == *tcti* ]] || fail "The loader's log names only: $libraries"
  # There is no device or bus here to make it load the last two.
  for library in $libraries libtss2-tcti-device.so.0 libsystemd.so.0; do
    owner=$(dpkg --search "*/$library")
    [[ " $(dpkg-deb --field $archive Depends)," == *" ${owner%%:*}"[\ ,]* ]] || fail "It does not depend on $owner."
  done
}

p11_kit_finds_the_module_and_it_signs() {
  [[ $(readelf --sections /usr/lib/*/pkcs11/libenclave-pkcs11.so) != *.symtab* ]] || fail "The module is not stripped."
  sign_through_p11_kit
}

an_upgrade_keeps_keys_and_settings() {
  start_and_stop_service
  [[ -s $state/key ]] || fail "The service made no key."
  sed -i 's/timeout=[0-9]*/timeout=77/' $pam
  stored >/tmp/stored

  dpkg-deb --raw-extract $archive /tmp/next
  sed -i 's/^Version: .*/&+next/' /tmp/next/DEBIAN/control
  quietly dpkg-deb -Znone --build /tmp/next /tmp/next.deb
  install_package /tmp/next.deb
  [[ $(dpkg-query --show $package) == *+next ]] || fail "It was not upgraded."
  [[ $(stacks_with_module) ]] || fail "The upgrade took the PAM module out."
  demand_keys
  quietly grep timeout=77 $pam
}

removing_it_keeps_keys_and_settings() {
  dpkg --listfiles $package >/tmp/files
  quietly dpkg --remove $package
  [[ ! -e /usr/bin/enclave ]] || fail "The command is still there."
  [[ -z $(stacks_with_module) ]] || fail "The PAM module is still in: $(stacks_with_module)"
  demand_keys
  quietly grep timeout=77 $pam
}

purging_it_keeps_keys_and_nothing_else() {
  local file
  quietly dpkg --purge $package
  demand_keys
  for file in $enabled $(grep enclave /tmp/files); do
    [[ ! -e $file && ! -L $file ]] || fail "$file is left."
  done
}

installed_again_it_uses_the_same_keys() {
  install_package $archive
  start_and_stop_service
  demand_keys
  enclave_for_user sign -k device /tmp/files >/tmp/files.sig
  quietly openssl dgst -sha256 -verify /tmp/device.pem -signature /tmp/files.sig /tmp/files
  [[ $(enclave_for_user secret get --service mail --account me) == hunter2 ]] || fail "The secret has changed."
  enclave_for_user simulator stop
}

by_hand_the_module_and_units_come_and_go() {
  local built=/tmp/built
  quietly dpkg --purge $package
  install -D -t $built /tmp/unpacked/usr/{sbin/enclave-presenced,lib/*/pkcs11/libenclave-pkcs11.so,lib/*/security/pam_enclave.so}
  install -D -t /usr/local/bin /tmp/unpacked/usr/bin/enclave
  quietly /throwaway/packaging/install $built/enclave-presenced
  quietly ls /usr/local/lib/systemd/user/enclave-{agent.socket,agent.service,secret-service.service}
  pam_loads_the_module_and_logins_go_on
  [[ -z $(find /etc/systemd -name 'enclave-*') ]] || fail "A unit is enabled."
  PATH=/usr/local/bin:$PATH sign_through_p11_kit
  quietly /throwaway/packaging/install --remove
  rm /usr/local/bin/enclave
  [[ -z $(find /etc/{pkcs11,pam.d} /usr/share/pam-configs /usr/local/{sbin,lib/{pkcs11,security,systemd}} \
    -name '*enclave*') ]] || fail "Files are left."
  [[ -z $(stacks_with_module) ]] || fail "The PAM module is still in: $(stacks_with_module)"
}

fail() {
  printf 'FAILED: %s\n%s\n' "${check//_/ }" "$*" >&2
  exit 1
}

quietly() { "$@" &>/tmp/output || fail "'$*' failed:"$'\n'"$(</tmp/output)"; }

as_user() { setpriv --reuid $user --regid $user --clear-groups env -C /home/$user HOME=/home/$user "$@"; }

enclave_for_user() { as_user enclave --tpm simulator "$@" 2>/tmp/output || fail "$(</tmp/output)"; }

stacks_with_module() { (cd /etc/pam.d && grep -l pam_enclave.so common-* | xargs) || true; }

# With no path to the module, and no agent running.
sign_through_p11_kit() {
  quietly as_user ENCLAVE_TPM=simulator p11tool --test-sign 'pkcs11:token=enclave;object=device;type=private'
  while grep -qsxz -e '--stdi[o]' /proc/[0-9]*/cmdline; do sleep 0.1; done
  enclave_for_user simulator stop
}

# A container's dpkg may be set up to leave manual pages out.
install_package() { quietly dpkg --path-include='*' --install "$1"; }

start_and_stop_service() {
  local line
  coproc service { exec enclave-presenced 2>&1; }
  local process=$!
  while read -r -t 60 line <&"${service[0]}" && [[ $line != Listening* ]]; do :; done
  [[ $line == Listening* ]] || fail "The service did not start."
  kill $process
  wait $process
}

stored() {
  find $state /home -printf '%p %i %m %U:%G\n' -type f -exec sha256sum {} + | sort
}

demand_keys() { quietly diff /tmp/stored <(stored); }

export DEBIAN_FRONTEND=noninteractive
check=starting_from_a_machine_without_it_or_swift
quietly dpkg --purge $package
rm -rf $state $pam /etc/systemd/system/*.wants/enclave-* /usr/{,local/}{bin/swift*,lib/swift}
# p11tool would load this machine's other modules too.
rm -f /usr/share/p11-kit/modules/* /etc/pkcs11/modules/*
quietly useradd --create-home --user-group $user

for check in "${checks[@]}"; do
  "$check"
  echo "ok: ${check//_/ }"
done
