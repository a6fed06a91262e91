# shellcheck shell=bash
# A certificate authority, a server on this machine that demands a client's certificate, and a stand-in for cron.

scripts=$(dirname "${BASH_SOURCE[0]}")/../../..

before_connecting() {
  # tpm2-openssl leaves Ed25519 alone. Checking another kind of key takes more slots than a bare swtpm has.
  openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -addext subjectAltName=IP:127.0.0.1 -keyout ca.key -out ca.crt
  openssl x509 -req -in client.csr -CA ca.crt -CAkey ca.key -copy_extensions copy -out client.crt
  exec 3< <(exec /usr/bin/python3 "$scripts/tls_server.py" 2>server.log)
  server=$!
  trap 'kill "$server"' EXIT
  read -r port <&3
  export SERVER=127.0.0.1:$port no_proxy=127.0.0.1
}

after_connecting() {
  local guarded status=0
  test "$(tail -n 1 answer)" = DNS:billing.example
  test "$(<page)" = DNS:billing.example

  # The TPM refuses tpm2-openssl a key that demands anything, even one that is unlocked.
  enclave passcode set --passcode-file <(echo sesame)
  enclave key create guarded --accessible when-unlocked
  enclave csr -k guarded --subject /CN=guarded --san DNS:guarded.example |
    openssl x509 -req -CA ca.crt -CAkey ca.key -copy_extensions copy -out guarded.crt
  guarded=$(enclave key show guarded --json | jq -r .file)
  OPENSSL_CONF=tpm.cnf curl -sS --cacert ca.crt --cert guarded.crt --key "$guarded" "https://$SERVER/" 2>refusal ||
    status=$?
  test "$status" != 0
  grep 'cannot sign' refusal
}

after_a_service_or_a_cron_job() {
  local variables
  mapfile -t variables < <(env | grep ^ENCLAVE_)
  env -i PATH="$PATH" "${variables[@]}" setsid -w ./sign-report body.json <&-
  test "$(openssl dgst -sha256 -verify service.pem -signature body.json.sig body.json)" = 'Verified OK'
}
