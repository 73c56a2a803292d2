/* A model's parameters. Their values are one block, and so are their gradients, so that an update is one pass. */
#pragma once

#include "backend/memory.h"
#include "base/heap.h"

typedef enum Initial { INITIAL_CONSTANT, INITIAL_ALTERNATING, INITIAL_UNIFORM, INITIAL_NORMAL } Initial;

typedef struct Parameter {
    char name[64];
    Tensor value, gradient;
    int64_t offset; /* in each block, in numbers */
    Initial initial;
    float scale; /* the constant, the bound or the deviation */
} Parameter;

typedef struct Parameters {
    Parameter *list; /* made large enough beforehand, because layers point into it */
    int count;
    int64_t total;            /* of the numbers that are learnt */
    Tensor values, gradients; /* [1, numbers and the gaps that align them, which stay zero] */
} Parameters;

/* Adds "scope/name" to the layout. */
Parameter *parameters_add(Parameters *parameters, const char *scope, const char *name, Shape shape, Initial initial,
                          float scale);

/* A parameter's part of a block that has the layout of the values. */
Tensor parameter_in(const Parameter *parameter, Tensor block);

/* Allocates a zeroed block with that layout. */
MUST_CHECK Status parameters_allocate_block(const Parameters *parameters, Memory *memory, const char *name,
                                            Tensor *block);

/* Allocates the values and, for training, the gradients; all zero. */
MUST_CHECK Status parameters_allocate(Parameters *parameters, Memory *memory, bool gradients);

/* An Update's `decays`, without data. */
Tensor parameters_decays(const Parameters *parameters);

/* Allocates and fills that. Only matrices decay: shrinking gains and biases too would cap the logits. */
MUST_CHECK Status parameters_allocate_decays(const Parameters *parameters, Memory *memory, Tensor *decays);

/* Draws the first values, which depend on the seed alone and not on the device. */
MUST_CHECK Status parameters_initialise(const Parameters *parameters, Device *device, uint64_t seed);

/* For `--log_device_placement`: a notice for each parameter, with `place` such as "cuda:0". */
void parameters_report_placement(const Parameters *parameters, const char *place, const Reporter *reporter);

/* A large tensor moves between host and device in pieces of at most this many numbers. */
enum { PIECE_NUMBERS = 1 << 18 };

/* The piece of a tensor that starts at its `first` number. */
Tensor tensor_piece(Tensor tensor, int64_t first);
