#include "layers/parameters.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"

Parameter *parameters_add(Parameters *parameters, const char *scope, const char *name, Shape shape, Initial initial,
                          float scale)
{
    Parameter *parameter = &parameters->list[parameters->count++];
    Tensor tensor = {NULL, shape.rows, shape.columns, TYPE_F32};
    *parameter = (Parameter){"", tensor, tensor, parameters->values.columns, initial, scale};
    snprintf(parameter->name, sizeof parameter->name, "%.40s/%.22s", scope, name);
    parameters->total += tensor_count(tensor);
    int64_t end = parameter->offset + ROUND_UP(tensor_count(tensor), TENSOR_ALIGNMENT / (int64_t)sizeof(float));
    parameters->values = parameters->gradients = (Tensor){NULL, 1, end, TYPE_F32};
    return parameter;
}

Tensor parameter_in(const Parameter *parameter, Tensor block)
{
    Tensor part = parameter->value;
    part.data = block.data ? (float *)block.data + parameter->offset : NULL;
    return part;
}

Status parameters_allocate_block(const Parameters *parameters, Memory *memory, const char *name, Tensor *block)
{
    *block = (Tensor){NULL, 1, parameters->values.columns, TYPE_F32};
    TRY(memory_allocate(memory, name, block));
    return memory->device->ops->clear(memory->device, *block);
}

Status parameters_allocate(Parameters *parameters, Memory *memory, bool gradients)
{
    TRY(parameters_allocate_block(parameters, memory, "weights", &parameters->values));
    if (gradients)
        TRY(parameters_allocate_block(parameters, memory, "gradients", &parameters->gradients));
    for (Parameter *parameter = parameters->list; parameter < parameters->list + parameters->count; parameter++) {
        parameter->value = parameter_in(parameter, parameters->values);
        parameter->gradient = parameter_in(parameter, parameters->gradients);
    }
    return OK;
}

Tensor parameters_decays(const Parameters *parameters)
{
    return (Tensor){NULL, 1, parameters->values.columns / DECAY_RUN, TYPE_I32};
}

Status parameters_allocate_decays(const Parameters *parameters, Memory *memory, Tensor *decays)
{
    *decays = parameters_decays(parameters);
    TRY(memory_allocate(memory, "weight_decay", decays));
    DEFER(heap_free) int32_t *runs = NULL;
    TRY(NEW(runs, (size_t)decays->columns, "the weights' decay"));
    for (const Parameter *parameter = parameters->list; parameter < parameters->list + parameters->count; parameter++)
        for (int64_t at = 0; at < tensor_count(parameter->value); at += DECAY_RUN)
            runs[(parameter->offset + at) / DECAY_RUN] = parameter->value.rows > 1;
    return memory->device->ops->upload(memory->device, *decays, runs);
}

void parameters_report_placement(const Parameters *parameters, const char *place, const Reporter *reporter)
{
    for (const Parameter *parameter = parameters->list; parameter < parameters->list + parameters->count; parameter++)
        report_notice(reporter, "%s [%lld,%lld]: %s", parameter->name, (long long)parameter->value.rows,
                      (long long)parameter->value.columns, place);
}

Tensor tensor_piece(Tensor tensor, int64_t first)
{
    Tensor flat = {tensor.data, tensor_count(tensor), 1, tensor.type};
    return tensor_rows(flat, first, MIN(PIECE_NUMBERS, flat.rows - first));
}

static float draw(const Parameter *parameter, uint64_t key, int64_t index)
{
    uint64_t bits = random_at(key, (uint64_t)index);
    if (parameter->initial == INITIAL_UNIFORM)
        return parameter->scale * (float)(2 * random_unit(bits) - 1);
    if (parameter->initial == INITIAL_NORMAL) /* Box and Muller */
        return parameter->scale * sqrtf(-2 * logf((float)random_unit(bits))) *
               cosf((float)(2 * M_PI * random_unit(random_at(bits, 0))));
    return parameter->initial == INITIAL_ALTERNATING && index % 2 ? -parameter->scale : parameter->scale;
}

Status parameters_initialise(const Parameters *parameters, Device *device, uint64_t seed)
{
    DEFER(heap_free) float *numbers = NULL;
    TRY(NEW(numbers, PIECE_NUMBERS, "the first weights"));
    for (int i = 0; i < parameters->count; i++) {
        const Parameter *parameter = &parameters->list[i];
        uint64_t key = random_at(seed, (uint64_t)i);
        for (int64_t first = 0; first < tensor_count(parameter->value); first += PIECE_NUMBERS) {
            Tensor piece = tensor_piece(parameter->value, first);
            for (int64_t at = 0; at < piece.rows; at++)
                numbers[at] = draw(parameter, key, first + at);
            TRY(device->ops->upload(device, piece, numbers));
        }
    }
    return OK;
}
