/* Putting values together again from planes of bytes or of bits. The parameter is the width of a value. */
#include <string.h>

#include "codecs.h"

const char *undo_shuffle(input in, const size_t *params, output *out) {
    size_t width = params[0];
    if (width == 0) return BAD_PARAMS;
    if (in.size > out->capacity) return TOO_LONG;
    size_t count = in.size / width;
    for (size_t plane = 0; plane < width; plane++) {
        for (size_t i = 0; i < count; i++) out->data[i * width + plane] = in.data[plane * count + i];
    }
    memcpy(out->data + count * width, in.data + count * width, in.size - count * width);
    out->size = in.size;
    return NULL;
}

/* Blosc 1 leaves a block as it is unless its values come in whole groups of 8. */
const char *undo_bit_planes(input in, const size_t *params, output *out) {
    size_t width = params[0];
    if (width == 0) return BAD_PARAMS;
    if (in.size > out->capacity) return TOO_LONG;
    size_t count = in.size / width;
    memcpy(out->data, in.data, in.size);
    out->size = in.size;
    if (count % 8) return NULL;
    memset(out->data, 0, count * width);
    for (size_t plane = 0; plane < width * 8; plane++) {
        const uint8_t *bits = in.data + plane * (count / 8);
        for (size_t i = 0; i < count; i++) {
            int bit = bits[i / 8] >> (i % 8) & 1;
            out->data[i * width + plane / 8] |= bit << (plane % 8);
        }
    }
    return NULL;
}
