#!/usr/bin/env bash
# Makes a throwaway copy of this machine, with no TPM, network or checkout, and runs checks.sh there.
# For Scripts/test package.
set -euo pipefail
root=$1 archive=$2
repository=$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/../..")

if [[ $$ != 1 ]]; then
  echo "This needs namespaces of its own. Run Scripts/test package." >&2
  exit 1
fi

umask 022
mount -t tmpfs -o mode=755 tmpfs "$root"
cd "$root"
for folder in etc usr var bin sbin lib lib64; do
  if [[ -L /$folder ]]; then
    cp -P "/$folder" .
  elif [[ -d /$folder ]]; then
    mkdir -p "$folder" layers/$folder/{upper,work}
    mount -t overlay overlay "$folder" -o "lowerdir=/$folder,upperdir=layers/$folder/upper,workdir=layers/$folder/work"
  fi
done

mkdir -p dev home proc root run throwaway/{Scripts,Examples/python}
mkdir -m 1777 tmp dev/shm run/lock
mount -t proc proc proc
ln -s /proc/self/fd dev/fd
for device in null zero random urandom; do
  touch "dev/$device"
  mount --bind "/dev/$device" "dev/$device"
done

install -m 644 "$archive" throwaway/package.deb
install -t throwaway "$repository/packaging/tests/checks.sh"
cp -r "$repository/packaging" throwaway/
install -t throwaway/Scripts "$repository/Scripts/demo"
install -t throwaway/Examples/python "$repository/Examples/python/enclave_peer.py"

# Not exec: this shell is the namespace's init, and reaps orphans.
chroot . /throwaway/checks.sh
exit
