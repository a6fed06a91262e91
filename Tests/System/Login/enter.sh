#!/usr/bin/env bash
# Turns fresh namespaces into a machine with the PAM module installed, and runs the tests there. For Scripts/test login.
set -euo pipefail
programs=$1

if [[ $$ != 1 ]]; then
  echo "This would change the machine itself. Run Scripts/test login." >&2
  exit 1
fi

mount -t tmpfs -o mode=755 tmpfs /run
for folder in etc usr var; do
  mkdir -p /run/login/$folder/{upper,work}
  mount -t overlay overlay "/$folder" \
    -o "lowerdir=/$folder,upperdir=/run/login/$folder/upper,workdir=/run/login/$folder/work"
done

# The repository and the toolchain may be in a folder that is about to be covered, or that other users cannot enter.
cp -r Tests/System/Login /run/login/tests
cp -r Tests/Support/harness /run/login/tests/
install "$programs/enclave" /usr/local/bin/
ldd "$programs/enclave" | awk '$3 ~ /swift/ { print $3 }' | xargs -r install -t /usr/local/lib
# Logins here take a password alone, whatever the machine's take. Its own package would stop the installer.
find /usr/share/pam-configs -type f ! -name unix -delete
rm -f /usr/sbin/enclave-presenced
packaging/install "$programs/enclave-presenced" 2>/dev/null
cd /

for folder in /home /tmp /dev/shm; do mount -t tmpfs -o mode=755 tmpfs $folder; done
chmod 1777 /tmp /dev/shm
ldconfig
DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable unix enclave

# Not exec: this shell is the namespace's init, and reaps orphans.
/usr/bin/python3 -B /run/login/tests/main.py "${@:2}"
exit
