# shellcheck shell=bash
# What docs/guides/pkcs11.md takes for granted. See run-page.sh among the example tests.

before_curl() {
  openssl x509 -req -in web.csr -copy_extensions copy -CA ca.crt -CAkey ca.key -days 2 -out web.crt
}

# Where nginx is only unpacked, the folders that it was built to use are missing.
nginx() {
  local kind
  for kind in client_body proxy fastcgi uwsgi scgi; do
    sed -i "s/^http {/& ${kind}_temp_path temporary;/" nginx.conf
  done
  "$NGINX_PROGRAM" "$@"
}

stop_nginx() {
  if [[ -s nginx.pid ]]; then kill "$(<nginx.pid)"; fi
}
trap stop_nginx EXIT

chromium() { "$(dirname "${BASH_SOURCE[0]}")/headless-chromium.sh" "$@"; }
