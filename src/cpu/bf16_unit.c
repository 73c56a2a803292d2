#include "cpu/bf16_unit.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux lends AMX's registers only to a process that asks, and refuses where it cannot save them. */
static bool may_use_tiles(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

Bf16Unit bf16_unit_of_processor(void)
{
    enum { FEATURES_LEAF = 7, AMX_BF16_AND_TILE = 1 << 22 | 1 << 24 };
    if (!__builtin_cpu_supports("avx512bf16"))
        return BF16_NONE;
    unsigned a = 0, b = 0, c = 0, features = 0;
    __get_cpuid_count(FEATURES_LEAF, 0, &a, &b, &c, &features);
    return (features & AMX_BF16_AND_TILE) == AMX_BF16_AND_TILE && may_use_tiles() ? BF16_AMX : BF16_VECTORS;
}
#else
Bf16Unit bf16_unit_of_processor(void)
{
    return BF16_NONE;
}
#endif
