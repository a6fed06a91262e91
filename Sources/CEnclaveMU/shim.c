#include "CEnclaveMU.h"
