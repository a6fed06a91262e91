#include "CEnclaveSQLite.h"
