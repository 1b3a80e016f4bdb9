/*
 * merge.c: merges runs with a tree of losers.
 *
 * Each leaf of the tree is a stream of sorted entries.  Each inner node holds the loser of the
 * match that was played there, so replacing the winner takes one match for each level.  Runs in
 * memory that follow one another in order make one stream, so sorted input needs no match at all.
 */
#include "core/index/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* How far ahead to fetch in a run.  There are too many runs for the processor to notice each. */
#define PREFETCH_BYTES 192

typedef struct stream
{
    const char *head; /* the next entry, or NULL at the end */
    const char *end;  /* of the bytes in memory */
    const haul_entry_run *run;
    const haul_entry_run *last_run;
    char *buffer; /* for a run in the file, as is the rest */
    size_t read;
} stream;

/*
 * A stream in the tree.  Most matches go to the lesser player, taken as one number of 128 bits. Its
 * low half has the TID of the stream's head, if nothing else can break a tie, and then the stream.
 */
typedef struct player
{
    uint64_t low;
    uint64_t prefix;
} player;

#define STREAM_BITS (32 - HAUL_TID_ITEM_BITS)
#define MOST_STREAMS ((size_t) 1 << STREAM_BITS)

struct haul_run_merge
{
    const haul_key_order *order;
    const haul_entry_run *in_memory;
    const haul_entry_run *in_file;
    int file;
    int error;
    size_t buffer_bytes;
    char *buffers;
    bool ties_go_by_tid; /* unless a key has a NULL */
    bool started;
    size_t count;    /* of streams */
    stream *streams; /* stream i is the tree's node count + i */
    player tree[];   /* the winner, and then the loser at each inner node */
};

static size_t
count_runs(const haul_entry_run *run)
{
    size_t count = 0;

    for (; run != NULL; run = run->next)
        count++;
    return count;
}

haul_run_merge *
haul_run_merge_create(const haul_key_order *order, const haul_entry_run *in_memory,
                      const haul_entry_run *in_file, int file, size_t buffer_bytes)
{
    size_t buffers = count_runs(in_file);
    size_t count = count_runs(in_memory) + buffers;
    haul_run_merge *merge =
        malloc(sizeof(*merge) + count * (sizeof(player) + sizeof(stream)) + buffers * buffer_bytes);

    haul_assert(count > 0 && count <= MOST_STREAMS && buffer_bytes % HAUL_TUPLE_ALIGN == 0);
    if (merge == NULL)
        return NULL;
    *merge = (haul_run_merge){order, in_memory, in_file, file, .buffer_bytes = buffer_bytes};
    merge->ties_go_by_tid = order->prefix_is_key && !order->is_unique;
    merge->streams = (stream *) (merge->tree + count);
    merge->buffers = (char *) (merge->streams + count);
    return merge;
}

void
haul_run_merge_free(haul_run_merge *merge)
{
    free(merge);
}

int
haul_run_merge_error(const haul_run_merge *merge)
{
    return merge->error;
}

haul_inline bool
has_whole_entry(const stream *from)
{
    size_t bytes = (size_t) (from->end - from->head);

    return bytes >= HAUL_SMALLEST_ENTRY &&
           bytes >= haul_entry_size((const haul_index_entry *) from->head);
}

/* Fills a stream's buffer from the file, behind the part of an entry that is left in it. */
static void
read_more(haul_run_merge *merge, stream *from)
{
    size_t filled = (size_t) (from->end - from->head);
    size_t wanted = haul_min(merge->buffer_bytes, filled + from->run->length - from->read);

    memmove(from->buffer, from->head, filled);
    while (filled < wanted && merge->error == 0)
    {
        ssize_t got = pread(merge->file, from->buffer + filled, wanted - filled,
                            from->run->file_offset + (off_t) from->read);

        if (got > 0)
        {
            filled += (size_t) got;
            from->read += (size_t) got;
        }
        else if (got == 0 || errno != EINTR)
            merge->error = got == 0 ? EIO : errno;
    }
    from->head = from->buffer;
    from->end = from->buffer + filled;
    if (merge->error == 0 && filled > 0 && !has_whole_entry(from))
        merge->error = EIO;
    if (merge->error != 0 || filled == 0)
        from->head = NULL;
}

/* Finds the next entry of a stream that has none at hand. */
static void
refill(haul_run_merge *merge, stream *from)
{
    if (from->buffer != NULL)
        read_more(merge, from);
    else if (from->run == from->last_run)
        from->head = NULL;
    else
    {
        from->run = from->run->next;
        from->head = from->run->entries;
        from->end = from->head + from->run->length;
    }
}

haul_inline player
player_for(const haul_run_merge *merge, size_t number)
{
    const haul_index_entry *head = (const haul_index_entry *) merge->streams[number].head;

    if (head == NULL)
        return (player){number, UINT64_MAX};
    if (!merge->ties_go_by_tid || (head->tuple.info & HAUL_INDEX_HAS_NULL) != 0)
        return (player){number, head->prefix};
    return (player){haul_tid_number(&head->tuple.tid) << STREAM_BITS | number, head->prefix};
}

static bool
wins_tie(const haul_run_merge *merge, size_t a, size_t b)
{
    const haul_index_entry *a_head = (const haul_index_entry *) merge->streams[a].head;
    const haul_index_entry *b_head = (const haul_index_entry *) merge->streams[b].head;

    if (a_head == NULL || b_head == NULL)
        return a_head != NULL;
    return haul_entry_precedes(merge->order, a_head, b_head);
}

haul_inline bool
wins(const haul_run_merge *merge, player a, player b)
{
    if (haul_unlikely((a.prefix == b.prefix) & (haul_min(a.low, b.low) < MOST_STREAMS)))
        return wins_tie(merge, a.low % MOST_STREAMS, b.low % MOST_STREAMS);
    return ((unsigned __int128) a.prefix << 64 | a.low) <
           ((unsigned __int128) b.prefix << 64 | b.low);
}

/* Exchanges two players if told to, without a branch, which would be mispredicted half the time. */
haul_inline void
exchange_if(bool condition, player *a, player *b)
{
    uint64_t mask = -(uint64_t) condition;
    player change = {(a->low ^ b->low) & mask, (a->prefix ^ b->prefix) & mask};

    *a = (player){a->low ^ change.low, a->prefix ^ change.prefix};
    *b = (player){b->low ^ change.low, b->prefix ^ change.prefix};
}

/* Plays the first matches at and below a node, and returns their winner. */
static player
play_subtree(haul_run_merge *merge, size_t node)
{
    player winner;

    if (node >= merge->count)
        return player_for(merge, node - merge->count);
    winner = play_subtree(merge, 2 * node);
    merge->tree[node] = play_subtree(merge, 2 * node + 1);
    exchange_if(wins(merge, merge->tree[node], winner), &merge->tree[node], &winner);
    return winner;
}

/* Makes the streams, and finds the least entry. */
static void
start(haul_run_merge *merge)
{
    char *buffer = merge->buffers;

    for (const haul_entry_run *run = merge->in_memory; run != NULL; run = run->next)
    {
        stream *next = &merge->streams[merge->count];

        if (merge->count > 0 && haul_entry_precedes(merge->order, haul_run_last(next[-1].last_run),
                                                    haul_run_first(run)))
            next[-1].last_run = run;
        else
        {
            *next = (stream){run->entries, run->entries + run->length, run, run};
            merge->count++;
        }
    }
    for (const haul_entry_run *run = merge->in_file; run != NULL; run = run->next)
    {
        merge->streams[merge->count] = (stream){buffer, buffer, run, run, buffer};
        read_more(merge, &merge->streams[merge->count++]);
        buffer += merge->buffer_bytes;
    }
    merge->tree[0] = play_subtree(merge, 1);
    merge->started = true;
}

size_t
haul_run_merge_take(haul_run_merge *merge, char *to, size_t room)
{
    size_t length = 0;
    player winner;

    if (!merge->started)
        start(merge);
    for (winner = merge->tree[0];;)
    {
        size_t number = winner.low % MOST_STREAMS;
        stream *from = &merge->streams[number];
        const haul_index_entry *entry = (const haul_index_entry *) from->head;
        size_t size;

        if (entry == NULL || length + haul_entry_size(entry) > room)
            break;
        size = haul_copy_entry(to + length, entry);
        length += size;
        from->head += size;
        __builtin_prefetch(from->head + PREFETCH_BYTES);
        if (haul_unlikely(!has_whole_entry(from)))
            refill(merge, from);

        winner = player_for(merge, number);
        for (size_t node = (merge->count + number) / 2; node > 0; node /= 2)
            exchange_if(wins(merge, merge->tree[node], winner), &merge->tree[node], &winner);
    }
    merge->tree[0] = winner;
    return merge->error == 0 ? length : 0;
}

/* Whether an entry repeats the unique key of the one before it. */
haul_inline bool
is_duplicate(const haul_key_order *order, const haul_index_entry *before,
             const haul_index_entry *entry)
{
    return haul_key_must_be_unique(order, &entry->tuple) &&
           haul_compare_entry_keys(order, before, entry) == 0;
}

/*
 * Whether an entry cannot follow another.  The server's inserts go by its comparison alone, so an
 * order that came from its abbreviations is checked against that.
 */
haul_inline bool
breaks_order(const haul_key_order *order, const haul_index_entry *before,
             const haul_index_entry *entry)
{
    if (order->is_opaque && before->prefix != entry->prefix)
        return haul_compare_keys(order, &before->tuple, &entry->tuple) >= 0;
    return is_duplicate(order, before, entry);
}

void
haul_list_portion(const haul_key_order *order, haul_entry_portion *portion)
{
    const haul_index_entry *before = NULL;
    size_t count = 0;

    for (size_t at = 0; at < portion->length; at += haul_entry_size(before))
    {
        const haul_index_entry *entry = (const haul_index_entry *) (portion->bytes + at);
        int likeness = 0;

        if (before != NULL && (order->key_count > 1 || before->prefix == entry->prefix))
            likeness = haul_key_likeness(order, &before->tuple, &entry->tuple);
        if (before != NULL && breaks_order(order, before, entry))
            likeness |= HAUL_ENTRY_BREAKS_ORDER;
        portion->likeness[count] = (uint8_t) likeness;
        portion->entries[count++] = before = entry;
    }
    portion->count = count;
}

bool
haul_entries_have_duplicate(const haul_key_order *order, const char *entries, size_t length)
{
    const haul_index_entry *before = NULL;

    for (size_t at = 0; order->is_unique && at < length; at += haul_entry_size(before))
    {
        const haul_index_entry *entry = (const haul_index_entry *) (entries + at);

        if (before != NULL && is_duplicate(order, before, entry))
            return true;
        before = entry;
    }
    return false;
}
