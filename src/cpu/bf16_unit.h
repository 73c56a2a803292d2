/* What a processor multiplies bf16 numbers with. */
#pragma once

#include <stdbool.h>

typedef enum Bf16Unit { BF16_NONE, BF16_VECTORS, BF16_AMX } Bf16Unit;

/* The best that this process can use. Each needs AVX-512 too. */
Bf16Unit bf16_unit_of_processor(void);

static inline const char *bf16_unit_name(Bf16Unit unit)
{
    return unit == BF16_AMX ? "AMX" : "AVX-512 BF16";
}
