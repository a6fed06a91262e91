#!/usr/bin/env bash
# Setting the date back does not delay the locking of the vault v.
enclave vault remember v --passphrase-file one --require password --password-file two --auto-lock 1s
enclave vault unlock v --password-file two
sleep 1.1
refuses 6 password -- env DONT_FAKE_MONOTONIC=1 faketime -f -1y enclave vault get v todo
enclave vault forget v
enclave vault unlock v --passphrase-file one
enclave vault get v todo | is hello
