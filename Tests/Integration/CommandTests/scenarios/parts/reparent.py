"""Usage: reparent.py PASSCODE.pem HOME. Makes a home with that passcode, which records the parent at 0x81000001."""

import base64
import hashlib
import struct
import subprocess
import sys
from pathlib import Path

lines = Path(sys.argv[1]).read_text().splitlines()
passcode = base64.b64decode("".join(lines[1:-1]))[-32 - 79 : -32]
subprocess.run(["tpm2_readpublic", "-Q", "-c", "0x81000001", "-o", "area"], check=True)
area = Path("area").read_bytes()
body = struct.pack(">BBHIBH", 1, 1, 4, 0x81000001, 2, len(area)) + area + passcode
text = base64.b64encode(body + hashlib.sha256(body).digest()).decode()
Path(sys.argv[2]).mkdir()
Path(sys.argv[2], "passcode.pem").write_text(f"{lines[0]}\n{text}\n{lines[-1]}\n")
