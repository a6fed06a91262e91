#!/usr/bin/env bash
# A backup is written under its password's own bytes, as age would write it, and opens in either Unicode form.
with_wallet
enclave secret set --service s --account a seed
printf 'caf\xc3\xa9 \xed\x95\x9c\n' >composed
printf 'cafe\xcc\x81 \xe1\x84\x92\xe1\x85\xa1\xe1\x86\xab\n' >decomposed
for pair in composed:decomposed decomposed:composed; do
  written=${pair%:*} given=${pair#*:}
  enclave wallet backup w -o "$written.backup" --backup-password-file "$written"
  enclave wallet check "$written.backup" --backup-password-file "$given"
  enclave secret export -o "$written.export" --backup-password-file "$written"
  enclave secret import "$written.export" --backup-password-file "$given" --force
  script -qec "age -d -o opened $written.backup" /dev/null <"$written" >/dev/null
  cmp opened seed
  rm opened
done
refuses 5 wrong -- enclave wallet check decomposed.backup --backup-password-file <(echo 'cafe')
