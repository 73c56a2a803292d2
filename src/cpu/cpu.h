/* The CPU back end. */
#pragma once

#include "backend/ops.h"
#include "cpu/bf16_unit.h"

/* The instruction sets that this processor can run, best first, by name; NULL past the last. */
const char *cpu_instruction_set(int index);

/* `instruction_set` is one of those, or NULL for the best. */
MUST_CHECK Status cpu_open(int threads, const char *instruction_set, Device **device);

/* The same with a given build of kernels/, whose table is `cpu_ops_<INSTRUCTION_SET>`. */
MUST_CHECK Status cpu_open_kernels(int threads, const char *name, const Ops *kernels, Device **device);

/* With a unit, which the processor must have, the AVX-512 kernels round the factors of large products to bf16. Time
 * steps, attention and packed weights stay in single precision. Call it while no step is under way. */
void cpu_multiply_with(Device *device, Bf16Unit unit);
