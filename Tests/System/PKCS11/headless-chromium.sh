#!/usr/bin/env bash
# Prints the text of a page on loopback. A setting stands in for the person who would pick the client certificate.
#
# Usage: headless-chromium.sh URL
set -euo pipefail

mkdir -p profile/Default
cat >profile/Default/Preferences <<END
{"profile": {"content_settings": {"exceptions": {"auto_select_certificate": {
  "${1%/},*": {"setting": {"filters": [{}]}}
}}}}}
END
DBUS_SYSTEM_BUS_ADDRESS=disabled: DBUS_SESSION_BUS_ADDRESS=disabled: \
  chromium --headless --no-sandbox --disable-gpu --no-proxy-server --disable-background-networking \
  --password-store=basic --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --user-data-dir=profile \
  --dump-dom "$1" | sed 's/<[^>]*>//g; /^$/d'
