#!/usr/bin/env bash
# An unlocked home, with the keys that after-hibernation.sh uses.
echo secret >secret
enclave passcode set --passcode-file secret
enclave key create guarded --require passcode
enclave key create background --accessible after-first-unlock
enclave key create other --require password --password-file secret
enclave unlock --passcode-file secret
