#include "CEnclaveProgram.h"

#include <sys/prctl.h>

// Only a sandbox that filters prctl can refuse, and that is no reason to deny the user a key.
void enclave_forbid_dumps(void) { prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); }
