#include "cpu/team.h"

#include <omp.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLUSH_DENORMALS = 0x8040 };

static uint64_t float_mode(void)
{
    return _mm_getcsr();
}

static void set_float_mode(uint64_t mode)
{
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };

static uint64_t float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
#error "the CPU back end knows x86-64 and aarch64"
#endif

Team team_enter(void)
{
    Team team = {omp_get_thread_num(), omp_get_num_threads(), true, float_mode()};
    set_float_mode(team.saved_float_mode | FLUSH_DENORMALS);
    return team;
}

void team_leave(Team *team)
{
    set_float_mode(team->saved_float_mode);
    team->working = false;
}

void team_wait(Team team)
{
    if (team.size > 1) {
#pragma omp barrier
    }
}

Block team_block(Team team, Shape shape, Shape grain)
{
    int best = 1;
    int64_t least_cost = INT64_MAX;
    for (int down = team.size; down >= 1; down--) {
        if (team.size % down)
            continue;
        int64_t rows = ROUND_UP(DIVIDE_UP(shape.rows, down), grain.rows);
        int64_t columns = ROUND_UP(DIVIDE_UP(shape.columns, team.size / down), grain.columns);
        /* Computing the block, and reading both operands, where a number costs about 16 multiplications. */
        int64_t cost = rows * columns + 16 * (rows + columns);
        if (cost < least_cost) {
            least_cost = cost;
            best = down;
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): `best` is at least 1. */
    return (Block){range_part(shape.rows, grain.rows, team.index % best, best),
                   range_part(shape.columns, grain.columns, team.index / best, team.size / best)};
}
