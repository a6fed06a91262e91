#!/usr/bin/env bash
# Prints standard input in nine encodings, with a bar between them.
cat >input
encode() {
  basenc "$@" input
  printf '|'
}
encode --base64 -w0
encode --base64
encode --base64 -w7
encode --base64url -w0
encode --base16 -w0
encode --base16 -w33
encode --base64url -w0 | tr -d =
encode --base16 -w60 | tr A-F a-f
od -An -v -tx1 input
