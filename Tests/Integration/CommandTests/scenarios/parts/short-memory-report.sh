#!/usr/bin/env bash
# Short memory is reported as any other failure is, even where nothing can throw.
keys k
head -c 16M /dev/zero >large
ulimit -d $((32 << 10))
ends_with 8 enclave request sign -k k --audience "$AUDIENCE" large --json |
  jq -r '.error | .code, .message' | is unavailable 'The system refused more memory.'
