"""A prompt that waits blocks nobody, and goes with its client."""

import os
import shutil
import time
from pathlib import Path

from agent_client import LIST, ask, connect, signing, string
from scenario import shell

shutil.copy(Path(__file__).parents[1] / "parts/stuck-askpass.sh", "ask")
os.chmod("ask", 0o700)
shell("with_passcode; ENCLAVE_ASKPASS=./ask start_agent")
waiting = connect()
waiting.sendall(string(signing("each")))
while not (Path("pid").exists() and Path("pid").read_text()):
    time.sleep(0.01)
prompt = Path("/proc", Path("pid").read_text().strip())
assert (
    ask(connect(), LIST)[0] == 12
    and ask(connect(), signing("plain"))[0] == 14
    and prompt.exists()
)
waiting.close()
while prompt.exists():
    time.sleep(0.01)
shell("agent_signs each; agent_signs each")
assert Path("asked").read_text().count('Reason: An SSH signature for "file"') == 2
