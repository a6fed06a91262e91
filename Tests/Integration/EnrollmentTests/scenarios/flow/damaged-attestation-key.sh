#!/usr/bin/env bash
# An attestation key's file that cannot be read is named and left alone, and enrollment goes on with a spare.
answer k alice
file=$(echo home/attestation/*.pem)
sed -i '2s/^./!/' "$file"
cp "$file" damaged
refuses 10 "$file" damaged -- respond k k.challenge

request k 2>warnings >second
has "$file" spare <warnings
challenge --account alice second >c
respond k c | accept
cmp "$file" damaged

# Deleting it does not end what the spare began.
challenge --account alice second >c
rm "$file"
respond k c | accept
enrol k alice 2>warnings
is_empty <warnings
