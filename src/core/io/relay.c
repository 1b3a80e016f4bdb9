/*
 * relay.c: two rings of bytes between a reader and the thread that runs a filter for it.
 *
 *     origin -> (reader) -> inbound -> (thread: filter) -> outbound -> (reader)
 *
 * Each ring has one producer and one consumer.  The lock guards only their positions; bytes are
 * moved without it, so the reader holds no lock when the origin leaves by a jump.  An end or a
 * failure travels through the rings behind the bytes that came before it.
 */
#include "core/io/relay.h"

#include <stddef.h>
#include <stdlib.h>

#include "core/pipeline/pipeline.h"

#define RING_BYTES ((size_t) 1 << 20)

/* The most that is produced at once, so that the consumer can start on it meanwhile. */
#define STRIDE (RING_BYTES / 4)

typedef struct ring
{
    size_t produced;
    size_t consumed;
    haul_read_result outcome; /* HAUL_READ_DATA while more may come */
    haul_error error;
    char data[RING_BYTES + HAUL_PADDING];
} ring;

typedef struct relay
{
    haul_source source; /* the reader's end */
    haul_source feed;   /* the filter's input */
    haul_source *filter;
    haul_source *origin; /* NULL if the filter reads it directly */
    bool origin_stalled;

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool closing;
    bool thread_wants_input;
    ring inbound;
    ring outbound;
} relay;

static bool
has_news(const ring *ring)
{
    return ring->produced > ring->consumed || ring->outcome != HAUL_READ_DATA;
}

static bool
has_room(const ring *ring)
{
    return ring->outcome == HAUL_READ_DATA &&
           ring->produced - ring->consumed <= RING_BYTES - STRIDE;
}

/* Reads once from a source into a ring that has room.  The lock is dropped meanwhile. */
static haul_read_result
produce(relay *self, ring *ring, haul_source *from, bool wait)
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

/* Reads from a ring that has news.  The lock is dropped meanwhile. */
static haul_read_result
consume(relay *self, ring *ring, char *data, size_t size, size_t *got, haul_error *error)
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

static haul_read_result
feed_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    relay *self = (relay *) ((char *) source - offsetof(relay, feed));
    haul_read_result result = HAUL_READ_END;

    (void) wait;
    pthread_mutex_lock(&self->lock);
    self->thread_wants_input = true;
    pthread_cond_broadcast(&self->changed);
    while (!self->closing && !has_news(&self->inbound))
        pthread_cond_wait(&self->changed, &self->lock);
    self->thread_wants_input = false;
    if (!self->closing)
        result = consume(self, &self->inbound, data, size, got, error);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static void *
run_filter(void *argument)
{
    relay *self = argument;

    pthread_mutex_lock(&self->lock);
    while (!self->closing && self->outbound.outcome == HAUL_READ_DATA)
        if (has_room(&self->outbound))
            produce(self, &self->outbound, self->filter, true);
        else
            pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/*
 * Keeps the thread supplied while the origin flows.  Once that has stalled, it is left alone until
 * all that has arrived has been passed on; only then may the reader wait for it.
 */
static haul_read_result
relay_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    relay *self = (relay *) source;
    haul_read_result result = HAUL_READ_STALLED;

    pthread_mutex_lock(&self->lock);
    for (;;)
    {
        bool ready = has_news(&self->outbound);
        bool drained = !ready && self->thread_wants_input && !has_news(&self->inbound);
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
relay_free(relay *self)
{
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void
relay_close(haul_source *source)
{
    relay *self = (relay *) source;

    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    if (self->filter->close != NULL)
        self->filter->close(self->filter);
    relay_free(self);
}

haul_source *
haul_relay_start(haul_source *filter, haul_source **beneath)
{
    haul_source *origin = *beneath;
    relay *self = calloc(1, sizeof(*self));

    if (self == NULL)
        return NULL;
    self->source = (haul_source){relay_read, relay_close, origin->any_thread};
    self->feed = (haul_source){.read = feed_read};
    self->filter = filter;
    self->inbound.outcome = self->outbound.outcome = HAUL_READ_DATA;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    if (!origin->any_thread)
    {
        self->origin = origin;
        *beneath = &self->feed;
    }
    if (haul_thread_start(&self->thread, run_filter, self))
        return &self->source;
    *beneath = origin;
    relay_free(self);
    return NULL;
}
