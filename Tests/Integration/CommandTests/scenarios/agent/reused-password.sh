#!/usr/bin/env bash
# `ssh-agent` reuses answers too, and `lock` ends that in a home with no passcode.
echo word >word
enclave key create k --require password --password-file word
refuses 12 'no passcode' -- enclave lock
answering word
start_agent --reuse 1h
for _ in 1 2; do agent_signs k; done
was_asked 1
enclave lock
agent_signs k
was_asked 1
