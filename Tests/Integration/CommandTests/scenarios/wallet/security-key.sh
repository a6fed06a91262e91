#!/usr/bin/env bash
# A FIDO2 token rescues a wallet, and is needed for nothing else.
make_token mine
make_token other
echo 4711 | tee mine/pin other/pin >pin
echo 1234 >wrong
create() { enclave wallet create "$1" message --require none --recovery-security-key "${@:2}"; }
check() { enclave wallet check "${2:-w}" --security-key --pin-file "$1"; }

refuses 8 'No security key' -- create w --pin-file pin
plug mine other
refuses 2 Several -- create w --pin-file pin
plug mine
fido2-token -I usb/mine/socket | has hmac-secret clientPin
refuses 6 --pin-file -- create w
refuses 5 'PIN is wrong' 'Tries left: 7' -- create w --pin-file wrong --recovery-out key
fails test -e w -o -e key
create w --pin-file pin
was_touched mine 2
enclave wallet show w --json | jq -c '[.recovery, .recoveryKey]' | is '[["security-key"],false]'

plug
echo 'the next seed' | enclave wallet update w
enclave wallet rekey w
enclave wallet open w | is 'the next seed'
refuses 8 'No security key' -- check pin
refuses 2 --security-key -- enclave wallet check w
plug other
refuses 1 'not the right one' -- check wrong
plug other mine
refuses 5 'PIN is wrong' -- check wrong
fails test -e other/wrong-pins
touch mine/untouched
refuses 6 'not touched' -- check pin
rm mine/untouched

tpm2_clear -c p
refuses 9 --security-key -- enclave wallet open w
enclave wallet restore w rescued --security-key --pin-file pin --require none
was_touched mine 1
enclave wallet open rescued | is 'the next seed'
check pin rescued

# A PIN that is set later would change the secret, so it is not used.
rm other/pin
plug other
create plain
cp pin other/pin
enclave wallet check plain --security-key

# A spare is added beside the first, and a plain new choice replaces both.
enclave wallet rekey rescued --recovery-security-key --pin-file pin --keep-recovery
for name in mine other; do plug $name && check pin rescued; done
enclave wallet rekey rescued --recovery-out paper 2>&1 | has --keep-recovery
refuses 2 'has no security key' -- check pin rescued

seq 8 >mine/wrong-pins
plug mine
refuses 7 'no more PINs' -- check pin
