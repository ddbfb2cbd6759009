/* LZ4 blocks and BloscLZ, as they occur inside Blosc frames. Both mix plain bytes with copies of earlier output. */
#include <stdbool.h>
#include <string.h>

#include "codecs.h"

#define DAMAGED "a block of its Blosc frame is damaged"
#define BLOSCLZ_FAR 8191

static bool take_byte(input *in, size_t *byte) {
    if (in->size == 0) return false;
    *byte = *in->data++;
    in->size--;
    return true;
}

/* A long length goes on in further bytes, up to the first that is not 255. */
static bool extend_length(input *in, size_t *length) {
    size_t byte;
    do {
        if (!take_byte(in, &byte)) return false;
        *length += byte;
    } while (byte == 255);
    return true;
}

static bool copy_plain(input *in, output *out, size_t length) {
    if (length > in->size || length > out->capacity - out->size) return false;
    memcpy(out->data + out->size, in->data, length);
    in->data += length;
    in->size -= length;
    out->size += length;
    return true;
}

/* Byte by byte, since a copy may overlap what it writes. */
static bool copy_earlier(output *out, size_t distance, size_t length) {
    if (distance == 0 || distance > out->size || length > out->capacity - out->size) return false;
    for (size_t i = out->size; i < out->size + length; i++) out->data[i] = out->data[i - distance];
    out->size += length;
    return true;
}

static bool lz4_match(input *in, output *out, size_t length) {
    size_t low, high;
    if (!take_byte(in, &low) || !take_byte(in, &high)) return false;
    if (length == 15 && !extend_length(in, &length)) return false;
    return copy_earlier(out, high << 8 | low, length + 4);
}

const char *undo_lz4(input in, const size_t *params, output *out) {
    size_t token;
    out->size = 0;
    while (take_byte(&in, &token)) {
        size_t plain = token >> 4;
        if (plain == 15 && !extend_length(&in, &plain)) return DAMAGED;
        if (!copy_plain(&in, out, plain)) return DAMAGED;
        if (in.size && !lz4_match(&in, out, token & 15)) return DAMAGED;
    }
    return NULL;
}

static bool blosclz_match(input *in, output *out, size_t token) {
    size_t length = token >> 5, low, high;
    if (length == 7 && !extend_length(in, &length)) return false;
    if (!take_byte(in, &low)) return false;
    size_t distance = (token & 31) << 8 | low;
    if (distance == BLOSCLZ_FAR) {
        if (!take_byte(in, &high) || !take_byte(in, &low)) return false;
        distance += high << 8 | low;
    }
    return copy_earlier(out, distance + 1, length + 2);
}

const char *undo_blosclz(input in, const size_t *params, output *out) {
    size_t token;
    out->size = 0;
    while (take_byte(&in, &token)) {
        if (out->size == 0) token &= 31; /* the first token is always of plain bytes */
        bool is_sound = token < 32 ? copy_plain(&in, out, token + 1) : blosclz_match(&in, out, token);
        if (!is_sound) return DAMAGED;
    }
    return NULL;
}
