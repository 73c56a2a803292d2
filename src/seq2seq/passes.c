#include "seq2seq/passes.h"

#include <math.h>

#define MOST_END_DROPOUT 0.1F

/* For the embeddings and the output, which have no residual beside them: what they lose is lost. */
static Dropout at_ends(Dropout dropout, uint32_t stream)
{
    dropout.rate = fminf(dropout.rate, MOST_END_DROPOUT);
    dropout.stream = stream;
    return dropout;
}

static Status embedding_forward(Model *model, Step *step, Side side, const Tokens *tokens, Tensor *out)
{
    Embedding *self = &model->embedding[side];
    TRY(step_tensor(step, self->scope, "embedded", (Shape){tokens->sequences.rows, model->shape.size}, out));
    self->by_id = tokens->by_id;
    self->op = (Embed){.table = self->table->value,
                       .sinusoids = model->sinusoids,
                       .ids = tokens->ids,
                       .positions = tokens->positions,
                       .scale = sqrtf((float)model->shape.size),
                       .dropout = at_ends(tokens->dropout, self->op.dropout.stream),
                       .out = *out};
    return RUN(step, embed, &self->op);
}

static Status embedding_backward(const Embedding *self, Step *step, Tensor d_out)
{
    EmbedGradient d = {self->by_id, d_out, self->table->gradient};
    return RUN(step, embed_backward, &self->op, &d);
}

/* Layers lie in the block in the order of the forward pass, and each starts with its norm. */
static Status settle_from(const Rnn *layer, const Step *step, Settled settled)
{
    return settled.call && !step_is_dry(step) ? settled.call(settled.user, layer->branch.norm.gain->offset) : OK;
}

Status encoder_forward(Model *model, Step *step, const Tokens *source)
{
    Tensor x, encoded;
    TRY(embedding_forward(model, step, SIDE_SOURCE, source, &x));
    for (int layer = 0; layer < model->shape.layers; layer++)
        TRY(rnn_forward(&model->encoder[layer], step, source->sequences, source->dropout, &x));
    TRY(norm_forward(&model->encoder_norm, step, x, &encoded));
    for (int layer = 0; layer < model->shape.layers; layer++)
        TRY(attention_remember(&model->decoder[layer].attention, step, source->sequences, encoded));
    return OK;
}

Status encoder_backward(Model *model, Step *step, Tensor d_encoded, Settled settled)
{
    Tensor d_x;
    TRY(step_tensor(step, "encoder", "d_stream", tensor_shape(d_encoded), &d_x));
    TRY(norm_backward(&model->encoder_norm, step, d_encoded, d_x, false));
    for (int layer = model->shape.layers - 1; layer >= 0; layer--) {
        TRY(rnn_backward(&model->encoder[layer], step, d_x));
        TRY(settle_from(&model->encoder[layer], step, settled));
    }
    return embedding_backward(&model->embedding[SIDE_SOURCE], step, d_x);
}

Status decoder_forward(Model *model, Step *step, const Tokens *target, Sequences by_source, Tensor *out)
{
    Tensor y;
    TRY(embedding_forward(model, step, SIDE_TARGET, target, &y));
    for (DecoderLayer *layer = model->decoder; layer < model->decoder + model->shape.layers; layer++) {
        TRY(rnn_forward(&layer->rnn, step, target->sequences, target->dropout, &y));
        TRY(attention_forward(&layer->attention, step, by_source, target->dropout, &y));
    }
    TRY(feed_forward_forward(&model->feed_forward, step, target->dropout, &y));
    TRY(norm_forward(&model->decoder_norm, step, y, out));
    Drop *drop = &model->output_drop;
    *drop = (Drop){.x = *out, .dropout = at_ends(target->dropout, drop->dropout.stream), .out = *out};
    return drop->dropout.rate > 0 ? RUN(step, drop, drop) : OK;
}

Status decoder_backward(Model *model, Step *step, Tensor d_out, Tensor d_encoded, Settled settled)
{
    Drop drop = {.x = d_out, .dropout = model->output_drop.dropout, .out = d_out};
    if (drop.dropout.rate > 0)
        TRY(RUN(step, drop, &drop));
    Tensor d_y = model->decoder_norm.op.out; /* which the logits no longer need */
    TRY(norm_backward(&model->decoder_norm, step, d_out, d_y, false));
    TRY(feed_forward_backward(&model->feed_forward, step, d_y));
    for (int layer = model->shape.layers - 1; layer >= 0; layer--) {
        TRY(attention_backward(&model->decoder[layer].attention, step, d_y, d_encoded));
        TRY(rnn_backward(&model->decoder[layer].rnn, step, d_y));
        TRY(settle_from(&model->decoder[layer].rnn, step, settled));
    }
    return embedding_backward(&model->embedding[SIDE_TARGET], step, d_y);
}
