#include "ops/wide.h"

bool modelled_vnni;
