/* Stored integers and floats as doubles. readBin() lacks the wide and the unsigned types. */
#include <string.h>

#include "chunkbook.h"

#define CONVERT(type)                                                                         \
    for (R_xlen_t i = 0; i < count; i++) {                                                    \
        uint8_t ordered[sizeof(type)];                                                        \
        type value;                                                                           \
        for (size_t byte = 0; byte < sizeof value; byte++) {                                  \
            ordered[byte] = from[i * sizeof value + (swap ? sizeof value - 1 - byte : byte)]; \
        }                                                                                     \
        memcpy(&value, ordered, sizeof value);                                                \
        to[i] = (double)value;                                                                \
    }

SEXP as_numbers(SEXP bytes, SEXP kind, SEXP width, SEXP is_swapped) {
    char letter = CHAR(Rf_asChar(kind))[0];
    int size = Rf_asInteger(width), swap = Rf_asLogical(is_swapped);
    if (size < 1) Rf_error("a number cannot have %d bytes", size);
    R_xlen_t count = XLENGTH(bytes) / size;
    SEXP numbers = PROTECT(Rf_allocVector(REALSXP, count));
    const uint8_t *from = RAW(bytes);
    double *to = REAL(numbers);

    if (letter == 'i' && size == 1) CONVERT(int8_t)
    else if (letter == 'i' && size == 2) CONVERT(int16_t)
    else if (letter == 'i' && size == 4) CONVERT(int32_t)
    else if (letter == 'i' && size == 8) CONVERT(int64_t)
    else if (letter == 'u' && size == 1) CONVERT(uint8_t)
    else if (letter == 'u' && size == 2) CONVERT(uint16_t)
    else if (letter == 'u' && size == 4) CONVERT(uint32_t)
    else if (letter == 'u' && size == 8) CONVERT(uint64_t)
    else if (letter == 'f' && size == 4) CONVERT(float)
    else if (letter == 'f' && size == 8) CONVERT(double)
    else Rf_error("there is no type %c%d", letter, size);

    UNPROTECT(1);
    return numbers;
}
