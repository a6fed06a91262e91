#!/bin/sh
# An askpass program that notes each question in `asked`. It never answers the first, and leaves its ID in `pid`.
echo "$1" >>asked
if [ -e pid ]; then exec cat right; fi
echo $$ >pid
exec sleep 600
