#include <R_ext/Rdynload.h>

#include "chunkbook.h"

static const R_CallMethodDef calls[] = {
    {"as_numbers", (DL_FUNC)&as_numbers, 4},
    {"checksum", (DL_FUNC)&checksum, 1},
    {"gather", (DL_FUNC)&gather, 2},
    {"undo_codec", (DL_FUNC)&undo_codec, 3},
    {NULL, NULL, 0},
};

void R_init_chunkbook(DllInfo *library) {
    R_registerRoutines(library, NULL, calls, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
}
