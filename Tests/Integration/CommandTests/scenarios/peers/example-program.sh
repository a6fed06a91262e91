#!/usr/bin/env bash
# Examples/python/enclave_peer.py works as its help says.
keys k
enclave_peer encrypt --public-key k.pub <message | enclave decrypt -k k | is hello
enclave sign -k k message --format raw >sig
enclave_peer verify --public-key k.pub --signature sig <message
wc -c <sig | is 64
