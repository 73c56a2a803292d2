/* The instructions that only some processors with AVX-512 have: VNNI, BF16 and AMX. A function that uses one is marked
 * with its USES_*, and is called only where the processor has it. A test build names a header with MODELLED_EXTENSIONS
 * that does the same in plain C. */
#pragma once

#include "cpu/kernels/vector.h"

/* Each of AMX's tiles is 16 rows of 16 words. Tiles 0 to 3 hold sums, 4 and 5 left factors, 6 and 7 right ones. */
enum { AMX_SIDE = 16, AMX_TILES = 8 };

typedef struct AmxShapes {
    uint8_t palette, first_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} AmxShapes;

#if defined(MODELLED_EXTENSIONS)
#define WITH_EXTENSIONS
#include MODELLED_EXTENSIONS
#elif defined(NATIVE) && LANES == 16
#define WITH_EXTENSIONS
#define USES_VNNI __attribute__((target("avx512vnni")))
#define USES_BF16 __attribute__((target("avx512bf16")))
#define USES_AMX __attribute__((target("amx-tile,amx-bf16")))

INLINE bool has_vnni(void)
{
    return __builtin_cpu_supports("avx512vnni");
}

/* Adds to each lane the products of its four unsigned bytes in `a` with its four signed ones in `b`. */
USES_VNNI INLINE Mask add_byte_products(Mask sums, Mask a, Mask b)
{
    return (Mask)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

/* Adds to each lane the products of its two bf16 numbers in `a` with those in `b`. */
USES_BF16 INLINE Vector add_pair_products(Vector sums, Bits a, Bits b)
{
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

/* GCC's AMX functions do not tell the optimiser which memory they read. */
#define AFTER_STORES(pointer, call)                                                                                    \
    do {                                                                                                               \
        __asm__ volatile("" : : "r"(pointer) : "memory");                                                              \
        call;                                                                                                          \
    } while (0)
#define amx_configure(shapes) AFTER_STORES(shapes, _tile_loadconfig(shapes))
#define amx_load(tile, from, row_bytes) AFTER_STORES(from, _tile_loadd(tile, from, row_bytes))
#define amx_store(tile, to, row_bytes) _tile_stored(tile, to, row_bytes)
#define amx_zero(tile) _tile_zero(tile)
#define amx_add_products(sums, left, right) _tile_dpbf16ps(sums, left, right)
#define amx_release() _tile_release()
#endif
