/*
 * filter_thread.c: two ring buffers between a reader and the thread that runs a filter for it.
 *
 *     origin -> (reader) -> inbound -> (thread: filter) -> outbound -> (reader)
 *
 * The reader is the thread that reads the filter's output, and the origin is the filter's real
 * input.  If any thread may read the origin, the filter does so directly, and the inbound ring
 * stays unused.
 *
 * Each ring has one producer and one consumer.  The lock guards only their positions.  Bytes are
 * moved without it, so the reader holds no lock if a server error longjmps out of the origin's
 * read().  An end or a failure travels through the rings behind the bytes that came before it.
 */
#include "core/io/filter_thread.h"

#include <stddef.h>
#include <stdlib.h>

#include "core/pipeline/pipeline.h"

#define RING_BYTES ((size_t) 1 << 20)

/* The most that is produced at once, so that the consumer can start on it meanwhile. */
#define STRIDE (RING_BYTES / 4)

typedef struct ring
{
    size_t produced; /* bytes since the start, so this and the next never wrap around */
    size_t consumed;
    haul_read_result outcome; /* HAUL_READ_DATA while more may come */
    haul_error error;         /* if the outcome is HAUL_READ_FAILED */
    char data[RING_BYTES + HAUL_PADDING];
} ring;

typedef struct filter_thread
{
    haul_source source;       /* the reader's end; first, so that a pointer to it leads here */
    haul_source filter_input; /* reads the inbound ring */
    haul_source *filter;
    haul_source *origin; /* NULL if the filter reads it directly */
    bool origin_stalled; /* the last read of the origin found nothing */

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed; /* broadcast after every change below */
    bool closing;
    bool thread_wants_input; /* the thread is waiting in read_inbound() */
    ring inbound;
    ring outbound;
} filter_thread;

/* Whether consume() has something to return: bytes, the end or a failure. */
static bool
is_readable(const ring *ring)
{
    return ring->produced > ring->consumed || ring->outcome != HAUL_READ_DATA;
}

/* Whether produce() may be called: more can come, and a whole stride would fit. */
static bool
has_room(const ring *ring)
{
    return ring->outcome == HAUL_READ_DATA &&
           ring->produced - ring->consumed <= RING_BYTES - STRIDE;
}

/*
 * Reads once from a source into a ring that has room.  Called with the lock, which is dropped
 * during the read.
 */
static haul_read_result
produce(filter_thread *self, ring *ring, haul_source *from, bool wait)
{
    size_t at = ring->produced % RING_BYTES;
    size_t got = 0;
    haul_read_result result;

    pthread_mutex_unlock(&self->lock);
    result = from->read(from, ring->data + at, haul_min(STRIDE, RING_BYTES - at), wait, &got,
                        &ring->error);
    pthread_mutex_lock(&self->lock);

    if (result == HAUL_READ_DATA)
        ring->produced += got;
    else if (result != HAUL_READ_STALLED)
        ring->outcome = result;
    pthread_cond_broadcast(&self->changed);
    return result;
}

/*
 * Copies bytes out of a readable ring, or returns its outcome if it is empty.  Called with the
 * lock, which is dropped during the copy.
 */
static haul_read_result
consume(filter_thread *self, ring *ring, char *data, size_t size, size_t *got, haul_error *error)
{
    size_t at = ring->consumed % RING_BYTES;

    if (ring->produced == ring->consumed)
    {
        if (ring->outcome == HAUL_READ_FAILED)
            *error = ring->error;
        return ring->outcome;
    }
    *got = haul_min(size, haul_min(ring->produced - ring->consumed, RING_BYTES - at));
    pthread_mutex_unlock(&self->lock);
    memcpy(data, ring->data + at, *got);
    pthread_mutex_lock(&self->lock);
    ring->consumed += *got;
    pthread_cond_broadcast(&self->changed);
    return HAUL_READ_DATA;
}

/* The filter's input, on the filter's thread.  Closing looks like the end of the input. */
static haul_read_result
read_inbound(haul_source *source, char *data, size_t size, bool wait, size_t *got,
             haul_error *error)
{
    filter_thread *self =
        (filter_thread *) ((char *) source - offsetof(filter_thread, filter_input));
    haul_read_result result = HAUL_READ_END;

    pthread_mutex_lock(&self->lock);
    self->thread_wants_input = true;
    pthread_cond_broadcast(&self->changed);
    while (!self->closing && !is_readable(&self->inbound))
        pthread_cond_wait(&self->changed, &self->lock);
    self->thread_wants_input = false;
    if (!self->closing)
        result = consume(self, &self->inbound, data, size, got, error);
    pthread_mutex_unlock(&self->lock);
    return result;
}

/* The thread: fills the outbound ring until the filter ends or the reader closes. */
static void *
run_filter(void *argument)
{
    filter_thread *self = argument;

    pthread_mutex_lock(&self->lock);
    while (!self->closing && self->outbound.outcome == HAUL_READ_DATA)
        if (has_room(&self->outbound))
            produce(self, &self->outbound, self->filter, /* wait = */ true);
        else
            pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/*
 * haul_source.read for the reader: returns the filter's output, and meanwhile keeps the thread
 * supplied from the origin.  Once the origin has stalled, it is not read again until the filter has
 * used all its input and the reader has had all the output ("drained").  Only then may the reader
 * wait for the origin or report the stall, so rows that have arrived are never held up by a wait.
 */
static haul_read_result
read_output(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    filter_thread *self = (filter_thread *) source;
    haul_read_result result = HAUL_READ_STALLED;

    pthread_mutex_lock(&self->lock);
    for (;;)
    {
        bool ready = is_readable(&self->outbound);
        bool drained = !ready && self->thread_wants_input && !is_readable(&self->inbound);
        bool low = self->inbound.produced - self->inbound.consumed < STRIDE;

        if (self->origin != NULL && self->outbound.outcome == HAUL_READ_DATA &&
            has_room(&self->inbound) && (drained || (low && !self->origin_stalled)))
        {
            self->origin_stalled =
                produce(self, &self->inbound, self->origin, wait && drained) == HAUL_READ_STALLED;
            if (self->origin_stalled && drained)
                break;
        }
        else if (ready)
        {
            result = consume(self, &self->outbound, data, size, got, error);
            break;
        }
        else
            pthread_cond_wait(&self->changed, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return result;
}

static void
free_state(filter_thread *self)
{
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* haul_source.close: joins the thread, and then closes the filter. */
static void
stop_and_close(haul_source *source)
{
    filter_thread *self = (filter_thread *) source;

    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    if (self->filter->close != NULL)
        self->filter->close(self->filter);
    free_state(self);
}

haul_source *
haul_filter_thread_start(haul_source *filter, haul_source **input)
{
    haul_source *origin = *input;
    filter_thread *self = calloc(1, sizeof(*self));

    if (self == NULL)
        return NULL;
    self->source = (haul_source){read_output, stop_and_close, origin->any_thread};
    self->filter_input = (haul_source){.read = read_inbound};
    self->filter = filter;
    self->inbound.outcome = self->outbound.outcome = HAUL_READ_DATA;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    if (!origin->any_thread)
    {
        self->origin = origin;
        *input = &self->filter_input;
    }
    if (haul_thread_start(&self->thread, run_filter, self))
        return &self->source;
    *input = origin;
    free_state(self);
    return NULL;
}
