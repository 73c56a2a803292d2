/* The kernels with AVX-512's geometry and the instructions of instructions.h, which run on any processor. */
#pragma once

#include "backend/ops.h"

extern const Ops cpu_ops_wide;

/* Whether they find VNNI. */
extern bool modelled_vnni;
