/*
 * bytes.h: compiler hints, and reading, writing and copying memory in whole integers and vectors.
 *
 * This is the base of src/support, the code that the core, the command and the bundled plug-ins
 * share.  Each of them links a hidden copy of its own, so nothing in the folder has state.  The
 * folder's code allocates nothing, ignores the locale, is safe on any thread, and includes only
 * format.h.
 *
 *     vector.h, search.h   sixteen bytes at a time
 *     digits.h             decimal digits, eight at a time
 *     half.h               floats of 16 bits
 *     ascii.h, utf8.h      comparing text in any case; one UTF-8 character
 *     calendar.h           days, times of day, and their ISO 8601 text
 *     json_string.h        the escapes of JSON's strings
 *     array_literal.h      the quoting of an array's elements
 *     infer_type.h         the types that "load --create" proposes
 *     options.h            the values of a format's options
 *
 * The one hazard is padding.  A function that says "padded" reads, or writes, past the end of its
 * text, by less than HAUL_PADDING.  Cells, chunks, arenas and buffers have that room; a C string,
 * or an array on the stack, does not.
 */
#ifndef HAUL_BYTES_H
#define HAUL_BYTES_H

#include "pg_haul/format.h"

#define haul_inline static inline __attribute__((always_inline))
#define haul_likely(condition) __builtin_expect(!!(condition), 1)
#define haul_unlikely(condition) __builtin_expect(!!(condition), 0)

/*
 * Traps if an invariant is broken, because this code may not print or call abort().  Every build
 * makes the test, so keep it out of inner loops.
 */
#define haul_assert(condition) (haul_likely(condition) ? (void) 0 : __builtin_trap())
#define haul_lengthof(array) (sizeof(array) / sizeof((array)[0]))

/*
 * The length of an array that is indexed by haul_type.  It exceeds the number of types, so that a
 * type which is added later finds an entry of zeros.
 */
#define HAUL_TYPE_LIMIT 32

haul_inline size_t
haul_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

haul_inline size_t
haul_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Rounds offset up to a multiple of alignment, which is a power of two. */
haul_inline size_t
haul_align(size_t offset, size_t alignment)
{
    return (offset + alignment - 1) & ~(alignment - 1);
}

#define HAUL_UNALIGNED_ACCESS(type, read, write)                                                   \
    haul_inline type read(const void *from)                                                        \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, from, sizeof(value));                                                       \
        return value;                                                                              \
    }                                                                                              \
    haul_inline void write(void *to, type value)                                                   \
    {                                                                                              \
        memcpy(to, &value, sizeof(value));                                                         \
    }

/* Read and write an integer at any address, in the machine's byte order. */
HAUL_UNALIGNED_ACCESS(uint16_t, haul_read16, haul_write16)
HAUL_UNALIGNED_ACCESS(uint32_t, haul_read32, haul_write32)
HAUL_UNALIGNED_ACCESS(uint64_t, haul_read64, haul_write64)

/*
 * Copies `length` bytes, which must be a constant multiple of 16.  Each vector goes through a
 * variable, because in an arena the source's padding can overlap the destination, and memcpy() does
 * not allow an overlap.
 */
haul_inline void
haul_copy_vectors(char *to, const char *from, size_t length)
{
#pragma GCC unroll 4
    for (size_t done = 0; done < length; done += 16)
    {
        uint8_t __attribute__((vector_size(16))) vector;

        memcpy(&vector, from + done, 16);
        memcpy(to + done, &vector, 16);
    }
}

/*
 * Copies in whole vectors, and returns the end of the copy.  This reads and writes up to 32 bytes
 * too many, so `to` and `from` must be padded.
 */
haul_inline char *
haul_copy_padded(char *to, const char *from, size_t length)
{
    size_t done = 0;

    do
    {
        haul_copy_vectors(to + done, from + done, 32);
        done += 32;
    } while (done < length);
    return to + length;
}

/* Reads a big-endian signed integer of 1, 2, 4 or 8 bytes, as COPY's binary form has them. */
haul_inline int64_t
haul_read_big_endian(const char *from, size_t width)
{
    if (width == 1)
        return (int8_t) *from;
    if (width == 2)
        return (int16_t) __builtin_bswap16(haul_read16(from));
    if (width == 4)
        return (int32_t) __builtin_bswap32(haul_read32(from));
    return (int64_t) __builtin_bswap64(haul_read64(from));
}

/* Writes a big-endian integer of 1, 2, 4 or 8 bytes, and returns its end. */
haul_inline char *
haul_write_big_endian(char *to, int64_t value, size_t width)
{
    if (width == 1)
        *to = (char) value;
    else if (width == 2)
        haul_write16(to, __builtin_bswap16((uint16_t) value));
    else if (width == 4)
        haul_write32(to, __builtin_bswap32((uint32_t) value));
    else
        haul_write64(to, __builtin_bswap64((uint64_t) value));
    return to + width;
}

#endif
