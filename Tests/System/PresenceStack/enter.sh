#!/usr/bin/env bash
# Turns fresh namespaces into a machine with the service installed, and runs the tests there. For Scripts/test presence.
set -euo pipefail
layer=$1 programs=$2

if [[ $$ != 1 ]]; then
  echo "This would change the machine itself. Run Scripts/test presence." >&2
  exit 1
fi

mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/stack/layer /run/dbus
# A mount's options cannot hold every path.
mount --bind "$layer" /run/stack/layer
for folder in etc usr; do
  mkdir -p /run/stack/$folder/{upper,work}
  mount -t overlay overlay "/$folder" \
    -o "lowerdir=/run/stack/layer/$folder:/$folder,upperdir=/run/stack/$folder/upper,workdir=/run/stack/$folder/work"
done

# The repository and the toolchain may be in a folder that is about to be covered, or that other users cannot enter.
cp -r Tests/System/PresenceStack /run/stack/tests
cp -r Tests/Support/harness /run/stack/tests/
install "$programs/enclave" /usr/local/bin/
rm -f /etc/pam.d/enclave-biometry
packaging/install "$programs/enclave-presenced" 2>/dev/null
ldd "$programs"/{enclave,enclave-presenced} | awk '$3 ~ /swift/ { print $3 }' | sort -u | xargs -r install -t /usr/local/lib
cd /

mkdir -p /etc/polkit-1/rules.d
for folder in /var /home /tmp /dev/shm /dev/bus /etc/polkit-1/rules.d; do
  if [[ -d $folder ]]; then mount -t tmpfs -o mode=755 tmpfs "$folder"; fi
done
chmod 1777 /tmp /dev/shm
mkdir -p /var/{lib/fprint,log,mail}
chmod 700 /var/lib/fprint
ln -s /run /var/run
ldconfig

# What installing the packages would have done, with a login that takes a password alone, whatever the machine's takes.
for account in messagebus polkitd; do id "$account" &>/dev/null || useradd --system --user-group "$account"; done
for helper in /usr/lib/{polkit-1,policykit-1}/polkit-agent-helper-1; do
  if [[ -f $helper ]]; then chown root "$helper" && chmod 4755 "$helper"; fi
done
rm -f /etc/machine-id
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
printf '%s required pam_unix.so nodelay\n' auth account >/etc/pam.d/polkit-1

# Not exec: this shell is the namespace's init, and reaps orphans.
/usr/bin/python3 -B /run/stack/tests/main.py "${@:3}"
exit
