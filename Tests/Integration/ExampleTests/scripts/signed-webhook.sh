# shellcheck shell=bash
# Signs a body whose bytes a careless shell script would change.

enclave key create hooks
enclave key public hooks >key.pem
printf '{"a":"%%s \0 \r\n"}\n\n' >body
Examples/webhook/sign-webhook.sh hooks body >headers
