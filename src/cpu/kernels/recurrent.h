/* What the recurrent layer's two passes share. A time step is cut into tasks, each a tile of sentences and units whose
 * product and cell are computed together; a thread keeps the same units, and so its weights, from step to step. */
#pragma once

#include "cpu/kernels/linear.h"

typedef struct Task {
    int direction;
    int64_t panel;
    int64_t unit, units; /* the first of the direction's units, and how many */
    int first, count;    /* places in `sequences.order` */
} Task;

INLINE int64_t unit_panels(const Recurrent *op)
{
    return DIVIDE_UP(op->units, PANEL);
}

INLINE int64_t task_count(const Recurrent *op, int time)
{
    return op->directions * unit_panels(op) * DIVIDE_UP(op->sequences.active[time], TILE_ROWS);
}

INLINE Task task_at(const Recurrent *op, int time, int64_t index)
{
    int active = op->sequences.active[time], tiles = DIVIDE_UP(active, TILE_ROWS);
    int first = (int)(index % tiles) * TILE_ROWS;
    int64_t panel = index / tiles, unit = panel % unit_panels(op) * PANEL;
    return (Task){(int)(panel / unit_panels(op)), panel, unit,
                  MIN(PANEL, op->units - unit),   first, MIN(TILE_ROWS, active - first)};
}

/* The row that a direction reads at `time` in the sentence at `place`. */
INLINE int64_t row_at(const Recurrent *op, int direction, int place, int time)
{
    const int32_t *start = op->sequences.start + op->sequences.order[place];
    return direction ? start[1] - 1 - time : start[0] + time;
}

/* What to add to a row to reach the next time step's. */
INLINE int64_t row_step(int direction)
{
    return direction ? -1 : 1;
}

/* A direction's part of a row, in a tensor that holds all directions side by side. */
INLINE float *part_of(const Recurrent *op, Tensor tensor, int64_t row, int direction)
{
    return row_of(tensor, row) + (direction ? tensor.columns / op->directions : 0);
}

/* The recurrent weights take this many numbers for each panel of units, packed for either pass. */
INLINE int64_t panel_floats(const Recurrent *op)
{
    return (int64_t)cell_gates(op->cell) * op->units * PANEL;
}

INLINE size_t packed_recurrent_bytes(const Recurrent *op)
{
    return (size_t)(op->directions * unit_panels(op) * panel_floats(op)) * sizeof(float);
}

/* The input's part of every gate, for all time steps in one product. */
INLINE Linear input_layer(const Recurrent *op)
{
    return (Linear){
        .x = op->x, .weight = op->input_weight, .bias = op->input_bias, .quantised = op->quantised, .out = op->gates};
}
