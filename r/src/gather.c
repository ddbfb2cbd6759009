/* Decoding chunks in several threads, and copying the selected cells out of them. R/plan.R describes a task.
 *
 * The threads call nothing of R's, so all that they need is first copied into plain structures.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "chunkbook.h"

#define MAX_THREADS 16

/* The selected cells of a task on one axis. Those that share a chunk are neighbours, and make a run. */
typedef struct {
    const double *from; /* for each cell, its bytes from the start of the chunk */
    const int *edges;   /* the first cell of each run, and then the number of cells */
    int runs;
    size_t stride; /* the bytes between neighbouring cells in the result */
} axis;

typedef struct {
    int rank, codec_count;
    axis *axes;
    codec *codecs;
    size_t width, chunk_size, capacity;
    const uint8_t *fill;
    uint8_t *result;
} task;

typedef struct {
    const task *task;
    R_xlen_t number; /* among the task's chunks, whose runs on the first axis vary fastest */
    input bytes;
    uint32_t mask;
    const char *fault;
} chunk;

typedef struct {
    chunk *chunks;
    R_xlen_t count, next;
    size_t capacity;
    pthread_mutex_t lock;
} queue;

/* Byte b of the value at `offset` is data[offset / divisor + b * plane]. So one rule reads plain bytes, bytes that
 * are still shuffled, and a fill value that stands for every cell. */
typedef struct {
    const uint8_t *data;
    size_t divisor, plane;
    size_t size; /* offsets end here */
} cells;

static bool copy_cells(const task *task, int last, const R_xlen_t *runs, cells in, size_t offset, uint8_t *to) {
    const axis *along = &task->axes[last];
    for (int i = along->edges[runs[last]]; i < along->edges[runs[last] + 1]; i++) {
        size_t from = offset + (size_t)along->from[i];
        uint8_t *target = to + i * along->stride;
        if (last > 0) {
            if (!copy_cells(task, last - 1, runs, in, from, target)) return false;
            continue;
        }
        if (from + task->width > in.size) return false;
        const uint8_t *value = in.data + (in.divisor == 1 ? from : from / in.divisor);
        for (size_t byte = 0; byte < task->width; byte++) target[byte] = value[byte * in.plane];
    }
    return true;
}

static const char *decode(const chunk *chunk, output *buffers, cells *found) {
    const task *task = chunk->task;
    input in = chunk->bytes;
    bool is_shuffled = false;
    int turn = 0;
    for (int i = task->codec_count - 1; i >= 0; i--) {
        const codec *one = &task->codecs[i];
        if (i < 32 && chunk->mask >> i & 1) continue;
        /* Picking a few cells from the planes is far quicker than putting every value together. */
        is_shuffled = i == 0 && one->undo == undo_shuffle && one->params[0] == task->width;
        if (is_shuffled) break;
        output *out = &buffers[turn++ % 2];
        out->capacity = task->capacity;
        const char *fault = one->undo(in, one->params, out);
        if (fault) return fault;
        in = (input){out->data, out->size};
    }
    if (task->chunk_size && in.size != task->chunk_size) return "it does not decode to the size of a chunk";
    *found = (cells){in.data, 1, 1, in.size};
    if (is_shuffled) *found = (cells){in.data, task->width, in.size / task->width, in.size};
    return NULL;
}

static const char *read_chunk(const chunk *chunk, output *buffers) {
    const task *task = chunk->task;
    cells found = {task->fill, SIZE_MAX, 1, SIZE_MAX};
    if (chunk->bytes.size) {
        if (!buffers[0].data || !buffers[1].data) return "there is no memory to decode it";
        const char *fault = decode(chunk, buffers, &found);
        if (fault) return fault;
    }
    R_xlen_t runs[task->rank], rest = chunk->number;
    for (int i = 0; i < task->rank; i++) {
        runs[i] = rest % task->axes[i].runs;
        rest /= task->axes[i].runs;
    }
    return copy_cells(task, task->rank - 1, runs, found, 0, task->result) ? NULL : "a cell lies outside it";
}

static void *work(void *shared) {
    queue *jobs = shared;
    output buffers[2] = {{.data = malloc(jobs->capacity + 1)}, {.data = malloc(jobs->capacity + 1)}};
    while (true) {
        pthread_mutex_lock(&jobs->lock);
        R_xlen_t mine = jobs->next++;
        pthread_mutex_unlock(&jobs->lock);
        if (mine >= jobs->count) break;
        jobs->chunks[mine].fault = read_chunk(&jobs->chunks[mine], buffers);
    }
    free(buffers[0].data);
    free(buffers[1].data);
    return NULL;
}

/* No thread outlives the call, so a process may fork between reads. */
static void run(queue *jobs, int wanted) {
    pthread_t threads[MAX_THREADS];
    int started = 0;
    pthread_mutex_init(&jobs->lock, NULL);
    while (started + 1 < wanted && started + 1 < jobs->count && started < MAX_THREADS) {
        if (pthread_create(&threads[started], NULL, work, jobs)) break;
        started++;
    }
    work(jobs);
    for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
    pthread_mutex_destroy(&jobs->lock);
}

/* Returns the bytes that the task's result needs. */
static size_t describe(SEXP given, task *task) {
    SEXP axes = list_item(given, "axes"), codecs = list_item(given, "codecs"), fill = list_item(given, "fill");
    task->rank = Rf_length(axes);
    task->codec_count = Rf_length(codecs);
    task->fill = RAW(fill);
    task->width = XLENGTH(fill);
    task->chunk_size = (size_t)Rf_asReal(list_item(given, "chunk_size"));
    task->capacity = (size_t)Rf_asReal(list_item(given, "capacity"));
    task->codecs = (codec *)R_alloc(task->codec_count, sizeof(codec));
    for (int i = 0; i < task->codec_count; i++) task->codecs[i] = codec_from(VECTOR_ELT(codecs, i));

    size_t size = task->width;
    task->axes = (axis *)R_alloc(task->rank, sizeof(axis));
    for (int i = 0; i < task->rank; i++) {
        SEXP from = list_item(VECTOR_ELT(axes, i), "from"), edges = list_item(VECTOR_ELT(axes, i), "edges");
        task->axes[i] = (axis){REAL(from), INTEGER(edges), Rf_length(edges) - 1, size};
        size *= XLENGTH(from);
    }
    return size;
}

/* Returns for each task the stored bytes of its cells, or a string that says what is wrong with one of its chunks. */
SEXP gather(SEXP tasks, SEXP threads) {
    R_xlen_t task_count = XLENGTH(tasks), chunk_count = 0;
    for (R_xlen_t i = 0; i < task_count; i++) chunk_count += XLENGTH(list_item(VECTOR_ELT(tasks, i), "bytes"));
    task *described = (task *)R_alloc(task_count, sizeof(task));
    queue jobs = {.chunks = (chunk *)R_alloc(chunk_count, sizeof(chunk))};
    SEXP results = PROTECT(Rf_allocVector(VECSXP, task_count));

    for (R_xlen_t i = 0; i < task_count; i++) {
        SEXP given = VECTOR_ELT(tasks, i), bytes = list_item(given, "bytes");
        const double *masks = REAL(list_item(given, "mask"));
        SET_VECTOR_ELT(results, i, Rf_allocVector(RAWSXP, describe(given, &described[i])));
        described[i].result = RAW(VECTOR_ELT(results, i));
        if (described[i].capacity > jobs.capacity) jobs.capacity = described[i].capacity;
        for (R_xlen_t n = 0; n < XLENGTH(bytes); n++) {
            input in = {RAW(VECTOR_ELT(bytes, n)), XLENGTH(VECTOR_ELT(bytes, n))};
            jobs.chunks[jobs.count++] = (chunk){&described[i], n, in, (uint32_t)masks[n], NULL};
        }
    }
    run(&jobs, Rf_asInteger(threads));

    for (R_xlen_t n = 0; n < jobs.count; n++) {
        const chunk *done = &jobs.chunks[n];
        if (done->fault) SET_VECTOR_ELT(results, done->task - described, Rf_mkString(done->fault));
    }
    UNPROTECT(1);
    return results;
}
