#!/usr/bin/env bash
# strays.sh OTHER: copies in another vault's notes without its records, and litters as sync tools do.
cp -rnT "$1/notes" notes
touch .DS_Store notes/desktop.ini records/.syncthing.a.record.tmp
for file in notes/*/*.revision; do cp "$file" "${file%.*} (conflicted copy).revision"; done
mkdir .stfolder
