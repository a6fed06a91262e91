#!/usr/bin/env bash
# The log of Yubico's Personalization Tool gives its OTP slots, in any locale, and nothing else.
peer yubikey one,two 1
logged() { echo "$1,$2,2,$(cut -d, -f2-4 "$3"),,,0,0,0,0,0,0,0,0,0,0"; }
for time in '3/4/2025 09:00' '04.03.25 09:00' 'Tuesday, March 4, 2025, 9:00 AM'; do
  rm -f registry*
  {
    echo "LOGGING START,$time"
    logged 'Yubico OTP' "$time" one.csv
    logged 'Challenge-Response: Yubico OTP' "$time" one.csv
    echo "OATH-HOTP,$time,1,,,$(printf '%040d' 7),,,0,0,0,6,0,0,0,0,0,0"
    echo "LOGGING START,$time"
    logged 'Yubico OTP' "$time" two.csv
  } | sed 's/$/\r/' >log.csv
  verifier add-token --account alice log.csv --json | jq -c 'map(.serial)' | is '[null,null]'
  for name in one two; do verifier check-otp $name.1 | is alice; done
done
logged 'Static Password' now one.csv >none.csv
refuses 10 'no token' -- verifier add-token --account alice none.csv
logged 'Yubico OTP' now one.csv | cut -d, -f-5 >cut.csv
refuses 10 'line 1' -- verifier add-token --account alice cut.csv
