#!/bin/sh
# Stands in for swtpm, as bin/swtpm. It notes its launch, and becomes bin/real once the file `gate` is beside bin.
echo >>launches
until [ -e "${0%/*}/../gate" ]; do sleep 0.01; done
exec "${0%/*}/real" "$@"
