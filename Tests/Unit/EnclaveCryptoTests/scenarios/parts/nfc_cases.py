"""Prints texts in hex, each with its NFC by Python's tables."""

import random
import unicodedata

every = [
    chr(n)
    for n in range(0x80, 0x30000)
    if unicodedata.category(chr(n)) not in ("Cn", "Cs")
]
marks = [c for c in every if unicodedata.combining(c)]
composed = [
    c
    for c in every
    if unicodedata.normalize("NFD", c) != c and not 0xAC40 < ord(c) < 0xD780
]
parts = [unicodedata.normalize("NFD", c) for c in composed]
random.seed(3)
common = [chr(n) for n in range(0x300, 0x330)]
pools = [
    marks,
    common,
    common,
    composed,
    parts,
    "aeo\u1100\u1161\u11a8\uac00\ufb01\U0001f511",
]
cases = composed + parts + ["a" + c + "\u0323" for c in marks]
cases += [
    "".join(random.choice(random.choice(pools)) for _ in range(random.randint(1, 12)))
    for _ in range(3000)
]
cases += [
    "e\u0301" * 2000,
    "a" + "\u0301\u0323" * 100,
    "\ufeffe\u0301",
    "\0e\u0301\0",
    "\U0001d160" * 50,
]
cases += [
    a + v + b
    for v in "\u0f73\u0f75\u0f81\u0344"
    for a in ("a", "a\u0315", "a\u08d6")
    for b in ("", "\u0323", "\u0309")
]
for case in cases:
    print(case.encode().hex(), unicodedata.normalize("NFC", case).encode().hex())
