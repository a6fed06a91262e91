#!/usr/bin/env bash
# An sshd for one connection on standard input and output: the system's, or else the one that Scripts/setup unpacked.
# It runs in a mount namespace, where the file `passwd` names the only user.
unpacked=$REPOSITORY/.build/sshd
sshd=(/usr/sbin/sshd)
if [[ ! -x ${sshd[0]} ]]; then
  sshd=("$unpacked/usr/sbin/sshd")
  LD_LIBRARY_PATH=$(printf %s: "$unpacked"/{usr/,}lib/*-linux-*)
  export LD_LIBRARY_PATH
  for piece in session auth; do
    program=$unpacked/usr/lib/openssh/sshd-$piece
    if [[ -x $program ]]; then sshd+=(-o "Sshd${piece}Path=$program"); fi
  done
fi
mount --bind passwd /etc/passwd
exec unshare --map-user=1000 --map-group=1000 "${sshd[@]}" -i -f sshd_config -E "$PWD/sshd.log"
