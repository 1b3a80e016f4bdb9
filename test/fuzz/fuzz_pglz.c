/*
 * fuzz_pglz.c: the core's pglz encoder and decoder against the server's, from libpgcommon.
 *
 * The first byte chooses how many times the rest is repeated, and the second how each repetition
 * is varied, so that a short input can stand for a value longer than the window.  The rest is also
 * given to both decoders as if it were compressed.
 */
#include "postgres_fe.h"

#include "common/pg_lzcompress.h"

#include "core/toast/pglz.h"
#include "fuzz.h"

/* Compresses a value.  One encoder serves all, since no value may depend on an earlier one. */
static void
check_value(const char *raw, size_t length)
{
    static haul_pglz_encoder *encoder;
    char *ours = fuzz_keep(fuzz_padded(raw, length, 0));
    char *back = fuzz_keep(malloc(length + HAUL_PADDING));
    char *theirs = fuzz_keep(malloc(PGLZ_MAX_OUTPUT(length)));
    int32 their_size = pglz_compress(raw, (int32) length, theirs, PGLZ_strategy_default);
    size_t size;

    if (encoder == NULL)
        encoder = calloc(1, haul_pglz_encoder_size());
    size = haul_pglz_encode(encoder, raw, length, ours);
    FUZZ_CHECK(size == (size_t) Max(their_size, 0));
    if (size == 0)
        return;
    FUZZ_CHECK(pglz_decompress(ours, (int32) size, back, (int32) length, true) == (int32) length);
    FUZZ_CHECK(memcmp(back, raw, length) == 0);
    FUZZ_CHECK(memcmp(ours, theirs, size) == 0);

    memset(back, 0, length);
    FUZZ_CHECK(haul_pglz_decode(fuzz_keep(fuzz_padded(theirs, size, -1)), size, back, length));
    FUZZ_CHECK(memcmp(back, raw, length) == 0);
}

/* Whatever the core's decoder accepts, the server's must accept, with the same result. */
static void
check_garbage(const uint8_t *data, size_t size, size_t shortfall)
{
    const size_t most = size * HAUL_PGLZ_LONGEST;
    char *input = fuzz_keep(fuzz_padded(data, size, -1));
    char *theirs = fuzz_keep(malloc(most + 1));
    int32 whole = pglz_decompress(input, (int32) size, theirs, (int32) most, false);
    size_t length = whole >= (int32) shortfall ? (size_t) whole - shortfall : size;
    char *ours = fuzz_keep(malloc(length + HAUL_PADDING));

    if (!haul_pglz_decode(input, size, ours, length))
        return;
    FUZZ_CHECK(pglz_decompress(input, (int32) size, theirs, (int32) length, true) ==
               (int32) length);
    FUZZ_CHECK(memcmp(ours, theirs, length) == 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t repeats = (size_t) fuzz_take(&data, &size) + 1;
    uint32_t rarity = fuzz_take(&data, &size);
    uint32_t random = rarity;
    char *raw = fuzz_keep(calloc(1, size * repeats + HAUL_PADDING));

    /* After the first repetition, about one byte in `rarity` is replaced by another of the input.
     */
    for (size_t at = 0; at < size * repeats; at++)
    {
        bool varies;

        random = random * 1664525 + 1013904223;
        varies = at >= size && rarity > 0 && (random >> 8) % rarity == 0;
        raw[at] = (char) data[(varies ? random >> 16 : at) % size];
    }
    check_value(raw, size * repeats);
    check_garbage(data, size, rarity % 2);
    fuzz_free_kept();
    return 0;
}
