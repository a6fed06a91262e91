#!/usr/bin/env bash
# Password files pass between tpm2-tools and us in both directions, and `setup` leaves no other way past the count.
tpm2_startauthsession -S trial
tpm2_policycommandcode -Q -S trial -L policy TPM2_CC_DictionaryAttackLockReset
tpm2_flushcontext trial
tpm2_setprimarypolicy -C l -L policy -g sha256
reset_by_policy() {
  local status=0
  tpm2_startauthsession --policy-session -S session
  tpm2_policycommandcode -Q -S session TPM2_CC_DictionaryAttackLockReset
  tpm2_dictionarylockout -c -p session:session 2>/dev/null || status=$?
  tpm2_flushcontext session
  return "$status"
}
reset_by_policy
enclave setup --lockout-password-out ours
fails reset_by_policy
tpm2_dictionarylockout -c -p file:ours
enclave lockout reset --lockout-password-file ours

before=ours
for saved in 'plain' 'hex:00ff41' 'str:hex:41'; do
  printf '%s' "$saved" >"theirs-$saved"
  tpm2_changeauth -c lockout -p "file:$before" "file:theirs-$saved"
  before=theirs-$saved
  enclave lockout reset --lockout-password-file "$before"
done

# There is one try, so a person is asked about a line end before it is spent.
echo secret >line
tpm2_changeauth -c lockout -p "file:$before" file:line
echo n | fails script -qec 'enclave lockout reset --lockout-password-file line' transcript
has 'ends in a line end' <transcript
enclave lockout reset --lockout-password-file <(cat line - <<<'')

# A wrong owner password costs nothing, so each reading is tried.
echo sesame >right
for saved in 'secret\n' 'secret\r\n' 'hex:00ff41' 'str:secret\n'; do
  printf '%b' "$saved" >owner
  tpm2_changeauth -c owner file:owner
  refuses 5 'owner password is wrong' -- enclave passcode set --passcode-file right --owner-password-file message
  enclave passcode set --passcode-file right --owner-password-file owner
  enclave passcode remove --yes --owner-password-file owner
  tpm2_changeauth -c owner -p file:owner
done
tpm_property LOCKOUT_COUNTER | is 0
