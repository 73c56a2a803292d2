#include "model/reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/check.h"

/* One side of one pair on its way through the layers. */
typedef struct Pass {
    Reference reference;
    int rows, size;
    double dropout;
    uint64_t key;
    uint32_t stream; /* of the next dropout */
} Pass;

static const double *parameter(const Pass *pass, const char *scope, const char *name, int rows, int columns)
{
    const Parameters *parameters = &pass->reference.layout->parameters;
    Label wanted = format_label("%s/%s", scope, name);
    for (const Parameter *found = parameters->list; found < parameters->list + parameters->count; found++)
        if (strcmp(found->name, wanted.text) == 0 && found->value.rows == rows && found->value.columns == columns)
            return pass->reference.weights + found->offset;
    fail_msg("there is no parameter %s with shape[%d,%d]", wanted.text, rows, columns);
    abort();
}

static double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void drop(Pass *pass, double rate, double *x)
{
    for (int row = 0; row < pass->rows; row++) {
        uint32_t key = dropout_row_key((uint32_t)random_at(pass->key, row), pass->stream);
        for (int i = 0; i < pass->size; i++)
            x[row * pass->size + i] *= dropout_keeps(key, i, dropout_threshold((float)rate)) / (1 - rate);
    }
    pass->stream++;
}

static void add_dropped(Pass *pass, double *branch, double *x)
{
    drop(pass, pass->dropout, branch);
    for (int i = 0; i < pass->rows * pass->size; i++)
        x[i] += branch[i];
}

static void dense(const Pass *pass, const char *scope, const char *name, const double *x, int inputs, double *out,
                  int outputs)
{
    Label layer = format_label("%s/%s", scope, name);
    const double *weight = parameter(pass, layer.text, "weight", outputs, inputs);
    const double *bias = parameter(pass, layer.text, "bias", 1, outputs);
    for (int row = 0; row < pass->rows; row++)
        for (int i = 0; i < outputs; i++)
            out[row * outputs + i] = dot(x + row * inputs, weight + i * inputs, inputs) + bias[i];
}

static void norm(const Pass *pass, const char *scope, const double *x, double *out)
{
    int size = pass->size;
    const double *gain = parameter(pass, scope, "norm/gain", 1, size);
    const double *bias = parameter(pass, scope, "norm/bias", 1, size);
    for (int row = 0; row < pass->rows; row++, x += size, out += size) {
        double mean = 0, variance = 0;
        for (int i = 0; i < size; i++)
            mean += x[i] / size;
        for (int i = 0; i < size; i++)
            variance += (x[i] - mean) * (x[i] - mean) / size;
        for (int i = 0; i < size; i++)
            out[i] = (x[i] - mean) / sqrt(variance + 1e-5) * gain[i] + bias[i];
    }
}

static const double *table(const Pass *pass, Side side)
{
    ModelShape shape = pass->reference.layout->shape;
    const char *scopes[] = {"encoder", "decoder"};
    return parameter(pass, shape.joint ? "shared" : scopes[side], "embedding", shape.vocabulary[side], shape.size);
}

static void embed(Pass *pass, const Pair *pair, Side side, double *x)
{
    int size = pass->size, half = size / 2;
    const double *embeddings = table(pass, side);
    for (int row = 0; row < pass->rows; row++) {
        int id;
        if (side == SIDE_SOURCE)
            id = row < pair->length[side] ? pair->ids[side][row] : ID_EOS;
        else
            id = row > 0 ? pair->ids[side][row - 1] : ID_GO;
        for (int i = 0; i < size; i++) {
            double angle = row * pow(1000, -2.0 * (i % half) / size);
            x[row * size + i] = embeddings[id * size + i] * sqrt(size) + (i < half ? sin(angle) : cos(angle));
        }
    }
    drop(pass, fmin(pass->dropout, 0.1), x);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* `a` and `b` are the input's and the state's parts of the gates. */
static void cell_step(Cell cell, int units, const double *a, const double *b, double *h, double *c)
{
    for (int i = 0; i < units; i++) {
        double first = sigmoid(a[i] + b[i]), second = sigmoid(a[units + i] + b[units + i]);
        if (cell == CELL_GRU) {
            h[i] = (1 - second) * tanh(a[2 * units + i] + first * b[2 * units + i]) + second * h[i];
        } else {
            c[i] = second * c[i] + first * tanh(a[2 * units + i] + b[2 * units + i]);
            h[i] = sigmoid(a[3 * units + i] + b[3 * units + i]) * tanh(c[i]);
        }
    }
}

static void recurrent(Pass *pass, const char *scope, int directions, double *x)
{
    Cell cell = pass->reference.layout->shape.cell;
    int size = pass->size, units = size / directions, width = (cell == CELL_GRU ? 3 : 4) * units;
    const double *input_weight = parameter(pass, scope, "input_weight", directions * width, size);
    const double *state_weight = parameter(pass, scope, "recurrent_weight", directions * width, units);
    const double *input_bias = parameter(pass, scope, "input_bias", 1, directions * width);
    const double *state_bias = parameter(pass, scope, "recurrent_bias", 1, directions * width);
    double normed[pass->rows * size], out[pass->rows * size], a[width], b[width], h[units], c[units];
    norm(pass, scope, x, normed);
    for (int direction = 0; direction < directions; direction++) {
        memset(h, 0, sizeof h);
        memset(c, 0, sizeof c);
        for (int time = 0; time < pass->rows; time++) {
            int row = direction ? pass->rows - 1 - time : time;
            for (int i = 0, at = direction * width; i < width; i++, at++) {
                a[i] = dot(normed + row * size, input_weight + at * size, size) + input_bias[at];
                b[i] = dot(h, state_weight + at * units, units) + state_bias[at];
            }
            cell_step(cell, units, a, b, h, c);
            memcpy(out + row * size + direction * units, h, sizeof h);
        }
    }
    add_dropped(pass, out, x);
}

static void attention(Pass *pass, const char *scope, const Pass *source, const double *encoded, double *x)
{
    int size = pass->size, width = size / pass->reference.layout->shape.heads;
    double normed[pass->rows * size], queries[pass->rows * size], context[pass->rows * size];
    double memory[source->rows * 2 * size], weights[source->rows];
    norm(pass, scope, x, normed);
    dense(pass, scope, "query", normed, size, queries, size);
    dense(source, scope, "key_value", encoded, size, memory, 2 * size);
    memset(context, 0, sizeof context);
    for (int at = 0; at < pass->rows * size; at += width) { /* each head of each row */
        const double *keys = memory + at % size, *values = keys + size;
        double sum = 0;
        for (int s = 0; s < source->rows; s++)
            sum += weights[s] = exp(dot(queries + at, keys + s * 2 * size, width) / sqrt(width));
        for (int s = 0; s < source->rows; s++)
            for (int i = 0; i < width; i++)
                context[at + i] += weights[s] / sum * values[s * 2 * size + i];
    }
    dense(pass, scope, "output", context, size, queries, size);
    add_dropped(pass, queries, x);
}

static void feed_forward(Pass *pass, const char *scope, double *x)
{
    int size = pass->size;
    double narrow[pass->rows * size], wide[pass->rows * 2 * size];
    norm(pass, scope, x, narrow);
    dense(pass, scope, "widen", narrow, size, wide, 2 * size);
    for (int i = 0; i < pass->rows * 2 * size; i++)
        wide[i] = fmax(0, wide[i]);
    dense(pass, scope, "narrow", wide, 2 * size, narrow, size);
    add_dropped(pass, narrow, x);
}

static Pass pass_over(Reference reference, const Pair *pair, Side side, Learning learning, uint32_t stream)
{
    uint64_t key = random_at(learning.key, 2 * pair->number + side);
    return (Pass){reference, pair->length[side] + 1, reference.layout->shape.size, learning.dropout, key, stream};
}

void reference_logits(Reference reference, const Pair *pair, Learning learning, double *logits)
{
    ModelShape shape = reference.layout->shape;
    int size = shape.size, vocabulary = shape.vocabulary[SIDE_TARGET];
    Pass source = pass_over(reference, pair, SIDE_SOURCE, learning, 0);
    double x[source.rows * size], encoded[source.rows * size];
    embed(&source, pair, SIDE_SOURCE, x);
    for (int layer = 0; layer < shape.layers; layer++)
        recurrent(&source, format_label("encoder/%d", layer).text, 2, x);
    norm(&source, "encoder", x, encoded);

    Pass target = pass_over(reference, pair, SIDE_TARGET, learning, source.stream);
    double y[target.rows * size], out[target.rows * size];
    embed(&target, pair, SIDE_TARGET, y);
    for (int layer = 0; layer < shape.layers; layer++) {
        recurrent(&target, format_label("decoder/%d", layer).text, 1, y);
        attention(&target, format_label("decoder/%d/attention", layer).text, &source, encoded, y);
    }
    feed_forward(&target, "decoder/feed_forward", y);
    norm(&target, "decoder", y, out);
    drop(&target, fmin(target.dropout, 0.1), out);

    const double *weight = table(&target, SIDE_TARGET);
    const double *bias = parameter(&target, "decoder/logits", "bias", 1, vocabulary);
    for (int row = 0; row < target.rows; row++)
        for (int id = 0; id < vocabulary; id++)
            logits[row * vocabulary + id] = dot(out + row * size, weight + id * size, size) + bias[id];
}

double reference_loss(Reference reference, Examples examples, Learning learning, double *losses)
{
    int vocabulary = reference.layout->shape.vocabulary[SIDE_TARGET];
    double total = 0;
    for (const Pair *pair = examples.pairs; pair < examples.pairs + examples.count; pair++) {
        int length = pair->length[SIDE_TARGET];
        double logits[length + 1][vocabulary];
        reference_logits(reference, pair, learning, logits[0]);
        for (int row = 0; row <= length; row++) {
            double sum = 0, mean = 0;
            for (int id = 0; id < vocabulary; id++) {
                sum += exp(logits[row][id]);
                mean += logits[row][id] / vocabulary;
            }
            double loss = log(sum) - logits[row][row < length ? pair->ids[SIDE_TARGET][row] : ID_EOS];
            total += (1 - (double)learning.smoothing) * loss + learning.smoothing * (log(sum) - mean);
            if (losses)
                *losses++ = loss;
        }
    }
    return learning.scale * total;
}
