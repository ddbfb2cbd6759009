/* HDF5's variant of the Fletcher-32 checksum. */
#include <string.h>

#include "codecs.h"

/* Modulo 65,535, except that a multiple of it other than 0 gives 65,535. */
static uint64_t reduced(uint64_t sum) { return sum ? (sum - 1) % 65535 + 1 : 0; }

static uint32_t fletcher32(const uint8_t *data, size_t size) {
    uint64_t low = 0, high = 0;
    for (size_t i = 0; i < size; i += 2) {
        uint8_t second = i + 1 < size ? data[i + 1] : 0;
        low += (uint64_t)data[i] << 8 | second;
        high += low;
        if (i % 65536 == 0) {
            low = reduced(low);
            high = reduced(high);
        }
    }
    return (uint32_t)(reduced(high) << 16 | reduced(low));
}

const char *undo_fletcher32(input in, const size_t *params, output *out) {
    if (in.size < 4) return "it is too short to have a checksum";
    size_t size = in.size - 4;
    if (size > out->capacity) return TOO_LONG;
    const uint8_t *end = in.data + size;
    uint32_t stored = end[0] | end[1] << 8 | end[2] << 16 | (uint32_t)end[3] << 24;
    uint32_t as_in_old_files = end[1] | end[0] << 8 | end[3] << 16 | (uint32_t)end[2] << 24;
    uint32_t actual = fletcher32(in.data, size);
    if (actual != stored && actual != as_in_old_files) return "its Fletcher-32 checksum does not match";
    memcpy(out->data, in.data, size);
    out->size = size;
    return NULL;
}
