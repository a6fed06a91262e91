#!/usr/bin/env bash
# A wallet's backup and a keychain's export never replace each other, and emptiness replaces neither it nor a wallet.
with_wallet
echo 'other words' >other
enclave secret set --service s --account a seed
enclave wallet create empty /dev/null --require none --no-recovery
back_up() { enclave wallet backup "$1" -o "$2" --backup-password-file "$3" --force; }
save() { enclave secret export -o "$1" --backup-password-file "$2" --force; }
restore() { enclave wallet restore "$1" w --backup-password-file words --require none --no-recovery --force; }
back_up w backup words
back_up empty nothing words
save export words
sha256sum w backup export >sums

for password in words other; do
  refuses 4 "wallet's contents" -- save backup "$password"
  refuses 4 "keychain's export" -- back_up w export "$password"
done
refuses 4 'empty wallet' -- back_up empty backup words
refuses 4 empty -- restore nothing
refuses 4 "keychain's export" -- restore export
echo | refuses 10 --allow-empty -- enclave wallet update w
printf '\r\n' | refuses 10 --allow-empty -- enclave secret set --service s --account a
sha256sum --check sums

back_up w backup other
enclave wallet check backup --backup-password-file other
for contents in '\n' '\r' '\r\nx' '\n\n'; do
  printf %b "$contents" | enclave wallet update w --allow-empty
  enclave wallet open w | cmp - <(printf %b "$contents")
done

# Release 1 did not mark its files, so only their contents tell.
frozen=$REPOSITORY/Tests/Frozen/1
cp "$frozen/backup.age" "$frozen/secrets.age" "$frozen/given/backup-password" .
refuses 4 "wallet's contents" -- save backup.age backup-password
refuses 4 "keychain's export" -- back_up w secrets.age backup-password
refuses 4 'nothing tells' -- back_up w backup.age other
back_up w backup.age backup-password
