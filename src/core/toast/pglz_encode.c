/*
 * pglz_encode.c: compresses to the pglz format, and chooses the matches that the server would.
 *
 * Whether a value stays compressed, and whether it stays in its row, depends on its compressed
 * length to the byte.  An encoder with other matches would store some values in another way than
 * the server, and a few of them a third larger.  So this one finds the same matches by a faster
 * route.  Compare pglz_find_match(), whose choice comes to these rules:
 *
 *   1. The candidates are the earlier positions in the window that begin with the same four bytes.
 *   2. The longest match wins, and the nearest of equals.
 *   3. The search ends early at a match that is good enough.  That standard falls with each entry
 *      of the server's hash chain, which also has positions that merely share its hash.
 *
 * The input is taken a block at a time.  link_block() chains each position to the last one with the
 * same hash, in a loop without branches.  This hash has few collisions, so most literals have no
 * chain, and runs of them are found and written a vector at a time.  Rule 3 never ends a search
 * before a match has nine bytes, so the server's hash is worked out only when it could matter.
 */
#include "core/toast/pglz.h"

#include <limits.h>

#include "support/vector.h"

/* The server's default strategy: see PGLZ_strategy_default. */
#define SHORTEST_INPUT 32
#define MOST_PERCENT 75
#define LAST_FIRST_MATCH 909 /* one more literal makes 1,024 bytes of output */
#define FARTHEST 4094

/* Rule 3: the match that is good enough after each entry of the chain.  Each is a tenth less. */
static const uint8_t good_enough[] = {128, 116, 105, 95, 86, 78, 71, 64, 58, 53, 48,
                                      44,  40,  36,  33, 30, 27, 25, 23, 21, 19, 18,
                                      17,  16,  15,  14, 13, 12, 11, 10, 9};

#define KEY_BYTES 4
#define HASH_BITS 15
#define SERVER_BUCKETS 8192
#define LANES 8 /* positions in a vector */

/* Positions are linked this many at a time.  A ring holds a block and the window before it. */
#define BLOCK 1024
#define RING 8192

/*
 * `latest` is never cleared.  Its times wrap around, so an old entry can pass for a position in the
 * window.  That only adds candidates whose bytes differ, to a chain that was otherwise empty.
 */
struct haul_pglz_encoder
{
    uint16_t time;                   /* of the current value's first position */
    uint16_t latest[1 << HASH_BITS]; /* for each hash, the time of its last position */
    uint16_t gaps[RING + LANES];     /* for each position, the positions back to that one */
    uint16_t buckets[RING];          /* for each position, its chain in the server */
};

/* One value that is being compressed. */
typedef struct search
{
    haul_pglz_encoder *encoder;
    const char *data;
    size_t length;
    size_t bucket_mask; /* the server has fewer buckets for a short value */
    size_t hashed;      /* the positions from this one on have no bucket yet */
} search;

typedef struct match
{
    size_t length;
    size_t offset;
} match;

/* The output.  Its last group always has room for an item, and may be empty. */
typedef struct output
{
    char *next;
    char *control;
    size_t room; /* items */
} output;

size_t
haul_pglz_encoder_size(void)
{
    return sizeof(haul_pglz_encoder);
}

/* ---- Writing items, without branches ---- */

/* Writes up to a group's worth of literals.  The second word begins with a new control byte. */
haul_inline void
put_literals(output *out, const char *from, size_t count)
{
    size_t ends_group = count >= out->room;

    haul_write64(out->next, haul_read64(from));
    haul_write64(out->next + out->room, haul_read64(from + out->room) << 8);
    out->control = ends_group ? out->next + out->room : out->control;
    out->next += count + ends_group;
    out->room += ends_group * HAUL_PGLZ_GROUP - count;
}

/* Writes a match, and after it a zero that can serve as a new control byte. */
haul_inline void
put_match(output *out, match found)
{
    size_t nibble = haul_min(found.length, HAUL_PGLZ_EXTENDED);
    size_t ends_group = out->room == 1;

    *out->control = (char) (*out->control | 0x100 >> out->room);
    haul_write32(out->next,
                 (uint32_t) ((found.offset >> 8 << 4) | (nibble - HAUL_PGLZ_SHORTEST) |
                             (found.offset & 0xFF) << 8 | (found.length - nibble) << 16));
    out->next += 2 + (nibble == HAUL_PGLZ_EXTENDED);
    out->control = ends_group ? out->next : out->control;
    out->next += ends_group;
    out->room += ends_group * HAUL_PGLZ_GROUP - 1;
}

/* ---- Chains ---- */

/* Links the positions from `first` up to `end`, which lie in one block. */
static void
link_block(haul_pglz_encoder *encoder, const char *data, size_t first, size_t end)
{
    uint16_t *gap = &encoder->gaps[first % RING];
    uint16_t time = (uint16_t) (encoder->time + first);

#pragma GCC unroll 4
    for (size_t at = first; at < end; at++, time++)
    {
        uint16_t *latest =
            &encoder->latest[haul_read32(data + at) * 0x9E3779B1U >> (32 - HASH_BITS)];

        *gap++ = (uint16_t) (time - *latest - 1);
        *latest = time;
    }
}

/* Returns the offset from `at` of the candidate that follows the one at `offset`. */
haul_inline size_t
next_offset(const haul_pglz_encoder *encoder, size_t at, size_t offset)
{
    return offset + encoder->gaps[(at - offset) % RING] + 1;
}

/* Returns how many positions from `at` on have an empty chain, up to a group's worth. */
haul_inline size_t
count_unlinked(const haul_pglz_encoder *encoder, size_t at)
{
    haul_pairs gaps = (haul_pairs) haul_read_vector(&encoder->gaps[at % RING]);
    uint32_t linked = haul_top_bits((haul_signed_bytes) (gaps < FARTHEST));

    return (size_t) __builtin_ctz(linked | 1U << 2 * HAUL_PGLZ_GROUP) / 2;
}

/* The server's hash of four bytes, or of vectors of them. */
#define SERVER_HASH(a, b, c, d) ((a) *64 ^ (b) *16 ^ (c) *4 ^ (d))

/* Reads a vector's worth of bytes as the server's hash does: as plain chars, signed on x86. */
haul_inline haul_pairs
read_chars(const char *from)
{
    haul_bytes bytes = haul_read_vector(from);
    haul_pairs doubled = (haul_pairs) __builtin_shufflevector(bytes, bytes, 0, 0, 1, 1, 2, 2, 3, 3,
                                                              4, 4, 5, 5, 6, 6, 7, 7);

    return CHAR_MIN < 0 ? (haul_pairs) ((haul_signed_pairs) doubled >> 8) : doubled >> 8;
}

/* Works out the buckets of the window before `at`, and of `at` itself, as far as they are new. */
static void
hash_window(search *self, size_t at)
{
    size_t next = haul_max(self->hashed, (at - haul_min(at, FARTHEST)) / LANES * LANES);

    for (const char *key = self->data + next; next <= at; next += LANES, key += LANES)
        haul_write_vector(&self->encoder->buckets[next % RING],
                          (haul_bytes) (SERVER_HASH(read_chars(key), read_chars(key + 1),
                                                    read_chars(key + 2), read_chars(key + 3)) &
                                        (uint16_t) self->bucket_mask));
    self->hashed = next;
}

/* Returns -1 in each lane of the vector at `position` that has that bucket. */
haul_inline haul_signed_pairs
find_bucket(const haul_pglz_encoder *encoder, size_t position, uint16_t bucket)
{
    return (haul_pairs) haul_read_vector(&encoder->buckets[position % RING]) == bucket;
}

/*
 * Returns how many entries the server's chain for `at` has from position `first` up to `end`.  This
 * counts whole vectors from the one with `first` to the one with `end`, and corrects for those two.
 */
static size_t
count_entries(search *self, size_t at, size_t first, size_t end)
{
    const haul_signed_pairs lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    const haul_pglz_encoder *encoder = self->encoder;
    size_t next = first / LANES * LANES;
    haul_signed_pairs counts;
    uint16_t bucket;

    hash_window(self, at);
    bucket = encoder->buckets[at % RING];
    counts = find_bucket(encoder, next, bucket) & (lanes < (int16_t) (first % LANES));
#pragma GCC unroll 4
    for (; next < end / LANES * LANES; next += LANES)
        counts -= find_bucket(encoder, next, bucket);
    counts -= find_bucket(encoder, next, bucket) & (lanes < (int16_t) (end % LANES));

    /* No lane is negative, and the product has the sum of a word's lanes in its highest. */
    return (((haul_words) counts)[0] + ((haul_words) counts)[1]) * UINT64_C(0x0001000100010001) >>
           48;
}

/* Whether the server stops searching when it has that match after that many entries. */
haul_inline bool
is_good_enough(size_t length, size_t entries)
{
    return length >= good_enough[haul_min(entries, haul_lengthof(good_enough)) - 1];
}

/* ---- Matches ---- */

haul_inline size_t
common_length(const char *here, const char *there, size_t most)
{
    for (size_t length = 0; length < most; length += 8)
    {
        uint64_t differing = haul_read64(here + length) ^ haul_read64(there + length);

        if (differing != 0)
            return haul_min(length + (size_t) __builtin_ctzll(differing) / 8, most);
    }
    return most;
}

/*
 * Goes on with a search from its first candidate that matches a whole word.  `seen` is a lower
 * bound of the entries that the server has looked at.  They are counted exactly only for a better
 * match.
 */
static match
find_long_match(search *self, size_t at, size_t offset)
{
    const char *here = self->data + at;
    const size_t farthest = haul_min(at, FARTHEST);
    const size_t most = haul_min(self->length - at, HAUL_PGLZ_LONGEST);
    match best = {common_length(here, here - offset, most), offset};
    size_t seen = 1;
    size_t entries = 0; /* in the server's chain from `counted` up to `at` */
    size_t counted = at;

    while ((offset = next_offset(self->encoder, at, offset)) <= farthest && best.length < most &&
           !is_good_enough(best.length, seen))
    {
        const char *there = here - offset;
        size_t length;

        seen += haul_read32(here) == haul_read32(there);
        if (haul_read64(here + best.length - 7) != haul_read64(there + best.length - 7) ||
            (length = common_length(here, there, most)) <= best.length)
            continue;
        if (is_good_enough(best.length, SIZE_MAX))
        {
            entries += count_entries(self, at, at - offset + 1, counted);
            counted = at - offset + 1;
            if (is_good_enough(best.length, entries))
                break;
            seen = entries + 1;
        }
        best = (match){length, offset};
    }
    return best;
}

/*
 * Returns the best match at a linked position; it is shorter than KEY_BYTES if there is none.  A
 * score has the length above the inverted offset, so that rule 2 is a maximum.
 */
haul_inline match
find_match(search *self, size_t at)
{
    const char *here = self->data + at;
    const size_t farthest = haul_min(at, FARTHEST);
    const size_t left = self->length - at;
    const uint64_t past_end = left < 8 ? UINT64_C(1) << 8 * left : 0;
    const uint64_t word = haul_read64(here);
    size_t best = 0;

    for (size_t offset = next_offset(self->encoder, at, 0); offset <= farthest;
         offset = next_offset(self->encoder, at, offset))
    {
        uint64_t differing = (word ^ haul_read64(here - offset)) | past_end;

        if (differing == 0)
            return find_long_match(self, at, offset);
        best = haul_max(best, ((size_t) __builtin_ctzll(differing) / 8 << 16) + 0xFFFF - offset);
    }
    return (match){best >> 16, 0xFFFF - (best & 0xFFFF)};
}

/*
 * Returns the offset of a match for the value's last three bytes, or 0.  The server's hash of those
 * is their first byte.  So it finds them only before the one fourth byte, if there is any, that
 * makes the same hash; in practice, among zeros.
 */
static size_t
find_last_match(const search *self, size_t at)
{
    const char *last = self->data + at;
    const int fourth = SERVER_HASH(last[0], last[1], last[2], 0) ^ last[0];
    const char key[KEY_BYTES] = {last[0], last[1], last[2], (char) fourth};

    if (((size_t) (fourth ^ key[3]) & self->bucket_mask) != 0)
        return 0;
    for (size_t offset = 1; offset <= haul_min(at, FARTHEST); offset++)
        if (haul_read32(self->data + at - offset) == haul_read32(key))
            return offset;
    return 0;
}

/* ---- A whole value ---- */

/* The number of buckets that pglz_compress() uses, less one. */
static size_t
server_bucket_mask(size_t length)
{
    size_t buckets = 512;

    while (buckets < SERVER_BUCKETS && buckets <= 4 * length)
        buckets *= 2;
    return buckets - 1;
}

/* The length of output at which pglz_compress() gives up, with the rounding that it has. */
static size_t
output_limit(size_t length)
{
    return length > INT32_MAX / 100 ? length / 100 * MOST_PERCENT : length * MOST_PERCENT / 100;
}

size_t
haul_pglz_encode(haul_pglz_encoder *encoder, const char *data, size_t length, char *to)
{
    search self = {encoder, data, length, server_bucket_mask(length)};
    output out = {to + 1, to, HAUL_PGLZ_GROUP};
    const char *limit = to + output_limit(length);
    size_t give_up_at = LAST_FIRST_MATCH + 1;
    size_t linked = 0;
    size_t at = 0;

    if (length < SHORTEST_INPUT)
        return 0;
    *to = 0;
    while (at + KEY_BYTES <= length && at < give_up_at && out.next <= limit)
    {
        size_t literals;
        match found;

        if (haul_unlikely(at >= linked))
        {
            size_t end = haul_min(linked + BLOCK, length - KEY_BYTES + 1);

            link_block(encoder, data, linked, end);
            linked = end;
        }
        literals = haul_min(count_unlinked(encoder, at), linked - at);
        put_literals(&out, data + at, literals);
        at += literals;
        if (literals == HAUL_PGLZ_GROUP || at == linked || at >= give_up_at)
            continue;

        found = find_match(&self, at);
        if (found.length < KEY_BYTES)
        {
            put_literals(&out, data + at++, 1);
            continue;
        }
        put_match(&out, found);
        at += found.length;
        give_up_at = SIZE_MAX;
    }
    encoder->time = (uint16_t) (encoder->time + length + FARTHEST);
    if (at + KEY_BYTES <= length)
        return 0;

    match last = {length - at, length - at == HAUL_PGLZ_SHORTEST ? find_last_match(&self, at) : 0};

    if (last.offset > 0)
        put_match(&out, last);
    else
        put_literals(&out, data + at, last.length);
    out.next -= out.room == HAUL_PGLZ_GROUP;
    return out.next < limit ? (size_t) (out.next - to) : 0;
}
