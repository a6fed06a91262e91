#!/usr/bin/env bash
# The verifier never sets a thread's priority. libdispatch does, and tells syslog when an ordinary user may not.
peer yubikey alice 1
traced setpriority,exit_group -o calls enclave verifier --db registry add-token --account alice alice.csv
has exit_group <calls
fails grep setpriority calls
