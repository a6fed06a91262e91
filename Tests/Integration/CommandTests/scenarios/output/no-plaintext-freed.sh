#!/usr/bin/env bash
# Encrypting frees no memory that holds plaintext.
keys k
printf 'top-secret%.0s' {1..50000} >plain
build_preload watcher
# The watcher does catch a program that is careless.
# shellcheck disable=SC2016
refuses 99 -- env LD_PRELOAD=./watcher.so bash -c 'x=$(< plain); x=y'
LD_PRELOAD=./watcher.so enclave encrypt -k k < <(cat plain) | enclave decrypt -k k | cmp - plain
head -c 1000 plain >short
for file in plain short; do LD_PRELOAD=./watcher.so enclave encrypt -k k "$file" -o "$file" --force; done
