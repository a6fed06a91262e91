#pragma once

#include <tss2/tss2_mu.h>
