#!/usr/bin/env bash
# `auto` takes the simulator only where the kernel shows that there is no TPM, and a home keeps to that choice.
# Needs: mounts

# Whatever this machine has, the command sees a real sysfs with no TPM, and no device.
mkdir dev
mount -t tmpfs -o mode=755 tmpfs dev
for node in null zero urandom; do
  touch "dev/$node"
  mount --bind "/dev/$node" "dev/$node"
done
mkdir dev/shm
ln -s /proc/self/fd dev/fd
mount --rbind dev /dev
mount --rbind /sys/devices/system /sys/class
for folder in /sys/firmware /sys/bus; do mount -t tmpfs tmpfs "$folder"; done
export ENCLAVE_TPM=auto
trap 'enclave simulator stop --tpm simulator' EXIT

enclave key create first 2>&1 | has 'has no TPM' simulator
enclave status --json 2>/dev/null | jq -c '[.tpm, .fellBack, .software]' | is '["simulator",true,true]'
signs first
refuses 8 'would not protect' '--tpm simulator' -- enclave wallet create w message --no-recovery --require none
fails test -e w
enclave wallet create w message --no-recovery --require none --tpm simulator
enclave wallet open w | is hello

# A TPM appears, here one that answers nothing.
ln -s null /dev/tpmrm0
refuses 9 'fell back' -- enclave key list
refuses 9 'fell back' -- env -u ENCLAVE_TPM enclave secret list
enclave key list --tpm simulator | has first
refuses 8 tpmrm0 -- enclave key create first --home with-tpm
fails test -e with-tpm/simulator
rm /dev/tpmrm0
refuses 9 'now shows none' -- enclave key list --home with-tpm

# A home that was used before it had a record.
mkdir -p used/keys
cp "$ENCLAVE_HOME/simulator/keys/first.pem" used/keys
refuses 9 'now shows none' -- enclave key list --home used

mkdir newer damaged
echo 'enclave TPM choice, version 2' >newer/tpm-choice
refuses 10 'version 2' -- enclave key list --home newer
echo simulator >damaged/tpm-choice
refuses 10 tpm-choice -- enclave key list --home damaged

# The firmware has one that the kernel could not start.
mkdir -p /sys/firmware/acpi/tables
touch /sys/firmware/acpi/tables/TPM2
refuses 8 'firmware announces' -- enclave key list --home hidden
rm /sys/firmware/acpi/tables/TPM2

# A container, whose sysfs is masked, or shows a TPM that it was not given.
mount -t tmpfs tmpfs /sys/class
refuses 8 'cannot tell' -- enclave key list --home hidden
mkdir -p /sys/class/tpm/tpm0
refuses 8 tpmrm0 -- enclave key list --home hidden
fails test -e hidden
