#pragma once

// First, so that both modules share one declaration of the TPM's types.
#include "CEnclaveMU.h"

#include <tss2/tss2_esys.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>
