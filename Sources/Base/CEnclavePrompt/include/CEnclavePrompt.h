#pragma once

// Signals below 32, held back for a while. Apart from `ring`, these are for one thread at a time.

/// A descriptor that becomes readable when a signal is caught or the bell is rung.
int enclave_signals_bell(void);

void enclave_signals_ring(void);

/// Starts catching a signal, unless it is ignored.
void enclave_signals_catch(int number);

/// Puts back what the signal did before.
void enclave_signals_release(int number);

/// Silences the bell, and gives one bit for each signal that was caught and is not yet delivered.
unsigned enclave_signals_caught(void);

/// Forgets that a signal was caught.
void enclave_signals_discard(int number);

/// Lets a released signal take its course, if it was caught.
void enclave_signals_deliver(int number);
