/* VNNI, AVX-512 BF16 and AMX in plain C, from their definitions in Intel's manual, so that the kernels which use them
 * run on any processor. It aborts where the processor would raise an exception. */
#pragma once

#include <stdlib.h>

#define USES_VNNI
#define USES_BF16
#define USES_AMX

extern bool modelled_vnni;

INLINE bool has_vnni(void)
{
    return modelled_vnni;
}

static __attribute__((noinline, unused)) Mask add_byte_products(Mask sums, Mask a, Mask b)
{
    for (int lane = 0; lane < LANES; lane++)
        for (int shift = 0; shift < 32; shift += 8)
            sums[lane] += (uint8_t)(a[lane] >> shift) * (int8_t)(b[lane] >> shift);
    return sums;
}

INLINE Vector add_pair_products(Vector sums, Bits a, Bits b)
{
    sums += (Vector)(a & 0xffff0000) * (Vector)(b & 0xffff0000);
    return sums + (Vector)(a << 16) * (Vector)(b << 16);
}

typedef struct Amx {
    AmxShapes shapes;
    Bits tiles[AMX_TILES][AMX_SIDE];
} Amx;

static inline Amx *own_amx(void)
{
    static _Thread_local Amx amx;
    return &amx;
}

/* Only whole tiles are modelled. */
static inline Bits *amx_tile(int tile)
{
    const AmxShapes *shapes = &own_amx()->shapes;
    if (shapes->palette != 1 || shapes->rows[tile] != AMX_SIDE || shapes->row_bytes[tile] != sizeof(Bits))
        abort();
    return own_amx()->tiles[tile];
}

static inline void amx_configure(const AmxShapes *shapes)
{
    _Static_assert(sizeof *shapes == 64, "the instruction reads this much");
    *own_amx() = (Amx){.shapes = *shapes};
}

static inline void amx_release(void)
{
    own_amx()->shapes.palette = 0;
}

static inline void amx_zero(int tile)
{
    memset(amx_tile(tile), 0, AMX_SIDE * sizeof(Bits));
}

static inline void amx_load(int tile, const void *from, int64_t row_bytes)
{
    for (int row = 0; row < AMX_SIDE; row++)
        memcpy(&amx_tile(tile)[row], (const char *)from + row * row_bytes, sizeof(Bits));
}

static inline void amx_store(int tile, void *to, int64_t row_bytes)
{
    for (int row = 0; row < AMX_SIDE; row++)
        memcpy((char *)to + row * row_bytes, &amx_tile(tile)[row], sizeof(Bits));
}

static inline void amx_add_products(int sums, int left, int right)
{
    if (sums == left || sums == right || left == right)
        abort();
    Bits *out = amx_tile(sums), *a = amx_tile(left), *b = amx_tile(right);
    for (int row = 0; row < AMX_SIDE; row++)
        for (int k = 0; k < AMX_SIDE; k++)
            out[row] = (Bits)add_pair_products((Vector)out[row], a[row][k] + (Bits){0}, b[k]);
}
