#include "CEnclaveESAPI.h"
