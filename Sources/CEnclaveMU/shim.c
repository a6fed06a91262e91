#include "CEnclaveMU.h"

#include <stdlib.h>

// tss2 logs to standard error, buffers included, unless this is set before its first call. A constructor runs
// before any thread can race with setenv. The value is Environment.quietTSSLog, which children do not inherit.
__attribute__((constructor)) static void quiet_tss2_log(void) { setenv("TSS2_LOG", "all+none,enclave+none", 0); }
