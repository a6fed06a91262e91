#include "CEnclaveCrypto.h"
