#!/usr/bin/env bash
# A file of tpm2-tss-engine 1.0, whose parent is 0, is adopted, and tpm2-openssl still uses the result.
storage='fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|decrypt'
tpm2_createprimary -Q -G ecc256:null:aes128cfb -a "$storage" -c parent
tpm2_flushcontext -t
tpm2_create -Q -C parent -G ecc256 -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|sign' -u public -r private
tpm2_flushcontext -t
cat >key.cnf <<END
asn1=SEQUENCE:key
[key]
type=OID:2.23.133.10.1.3
empty=EXP:0,BOOL:true
parent=INT:0
public=FORMAT:HEX,OCT:$(basenc -w0 --base16 public)
private=FORMAT:HEX,OCT:$(basenc -w0 --base16 private)
END
openssl asn1parse -genconf key.cnf -noout -out key.der
enclave key adopt old key.der
signs old
tpm2_openssl pkey -in "$(key_file old)" -pubout | cmp - <(enclave key public old)
