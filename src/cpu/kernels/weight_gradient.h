/* The gradient of a weight and its bias. In single precision the work comes as small tasks, which even out what the
 * threads did before. */
#pragma once

#include "cpu/kernels/product.h"

typedef struct WeightGradient {
    Matrix d_out;    /* [rows, outputs] */
    float *panels;   /* the layer's input, as a [rows, PANEL] for each PANEL of inputs */
    Matrix d_weight; /* [outputs, inputs] += transpose(d_out) * input */
    float *d_bias;   /* [outputs] += the sums of d_out's columns */
} WeightGradient;

INLINE size_t panels_bytes(int64_t rows, int64_t inputs)
{
    return (size_t)(rows * ROUND_UP(inputs, PANEL)) * sizeof(float);
}

#define pack_panels_share KERNEL(pack_panels_share)
#define add_weight_gradient KERNEL(add_weight_gradient)

void pack_panels_share(Team team, Tensor input, float *panels);

/* The whole team calls it, and each thread returns when no task is left. Who does a task changes no bit. */
void add_weight_gradient(const Multiplier *multiplier, const WeightGradient *op);
