/*
 * inet.c: inet and cidr, which are stored as a family, the length of the network prefix, and the
 * address.
 *
 * Mirrors network_in() with pg_inet_net_pton(), network_out() with pg_inet_net_ntop(),
 * network_recv() and network_send().  Abbreviated IPv4 addresses, and numbers with leading zeros,
 * are left alone.
 */
#include "core/value/convert.h"
#include "support/digits.h"
#include "support/vector.h"

#define FAMILY_IPV4 2   /* PGSQL_AF_INET */
#define FAMILY_IPV6 3   /* PGSQL_AF_INET6 */
#define STORED_HEADER 2 /* the family and the prefix length */
#define BINARY_HEADER 4 /* with a flag for cidr, which input ignores, and the address's size */
#define GROUPS 8        /* of 16 bits, in an IPv6 address */
#define TEXT_ROOM 48

/* The bytes in an address of that family; 0 for an unknown family. */
haul_inline size_t
address_size(char family)
{
    if (family == FAMILY_IPV4)
        return 4;
    return family == FAMILY_IPV6 ? 16 : 0;
}

/* Each read_*() function returns what follows the part that it read, or NULL if that is bad. */

/* Reads a decimal number from 0 to 255. */
haul_inline const char *
read_octet(const char *at, const char *end, char *value)
{
    size_t count = haul_min(haul_leading_digits(haul_read_digits(at)), (size_t) (end - at));
    uint64_t number = haul_digits_value(haul_read_last_digits(at, count));

    *value = (char) number;
    return count > 0 && number <= UINT8_MAX && ((*at != '0') | (count == 1)) ? at + count : NULL;
}

/* Reads four numbers with dots between them. */
haul_inline const char *
read_ipv4(const char *at, const char *end, char *address)
{
    at = read_octet(at, end, address);
    for (size_t i = 1; i < 4 && at != NULL; i++)
        at = at < end && *at == '.' ? read_octet(at + 1, end, address + i) : NULL;
    return at;
}

/*
 * Reads IPv6 groups with single colons between them, perhaps none, and appends them to the *size
 * bytes of address.  An IPv4 address may stand for the last two.
 */
static const char *
read_groups(const char *at, const char *end, char *address, size_t *size)
{
    for (; at < end && haul_hex_value(*at) < 16; at++)
    {
        const char *start = at;
        uint32_t group = 0;

        for (; at < end && haul_hex_value(*at) < 16; at++)
            group = group << 4 | haul_hex_value(*at);
        if (at < end && *at == '.' && *size <= 12)
        {
            *size += 4;
            return read_ipv4(start, end, address + *size - 4);
        }
        if (at - start > 4 || *size == 16)
            return NULL;
        haul_write_big_endian(address + *size, group, 2);
        *size += 2;
        if (end - at < 2 || at[0] != ':' || haul_hex_value(at[1]) > 15)
            break;
    }
    return at;
}

/* Reads an IPv6 address: the groups before a double colon, and those after it. */
static const char *
read_ipv6(const char *start, const char *end, char *address)
{
    char tail[16];
    size_t head_size = 0;
    size_t tail_size = 0;
    const char *at = read_groups(start, end, memset(address, 0, 16), &head_size);

    if (at == NULL || head_size == 16)
        return at;

    /* A double colon stands for one group or more, and an IPv4 address must come last. */
    if (end - at < 2 || at[0] != ':' || at[1] != ':' ||
        memchr(start, '.', (size_t) (at - start)) != NULL)
        return NULL;
    at = read_groups(at + 2, end, tail, &tail_size);
    if (at == NULL || head_size + tail_size >= 16)
        return NULL;
    memcpy(address + 16 - tail_size, tail, tail_size);
    return at;
}

/* Stores the address in room, unless it is a cidr with a bit set after its prefix: addressOK(). */
haul_inline bool
set_address(const haul_codec *codec, haul_cell *cell, char *room, size_t size)
{
    size_t prefix = (uint8_t) room[1];

    for (size_t i = prefix / 8; codec->type == HAUL_TYPE_CIDR && i < size; i++)
        if ((uint8_t) ((uint8_t) room[STORED_HEADER + i] << (i == prefix / 8 ? prefix % 8 : 0)) !=
            0)
            return false;
    return haul_cell_set(cell, room, room + STORED_HEADER + size);
}

/* Parses an address of either family, and perhaps a slash and the prefix length. */
haul_inline bool
parse_address(const haul_codec *codec, haul_cell *cell, char *room)
{
    const char *end = cell->data + cell->length;
    const char *at = read_ipv4(cell->data, end, room + STORED_HEADER);
    size_t size;

    room[0] = at != NULL ? FAMILY_IPV4 : FAMILY_IPV6;
    if (at == NULL)
        at = read_ipv6(cell->data, end, room + STORED_HEADER);
    size = address_size(room[0]);
    room[1] = (char) (8 * size);
    if (at != NULL && at < end && *at == '/')
        at = read_octet(at + 1, end, room + 1);
    return at == end && (uint8_t) room[1] <= 8 * size && set_address(codec, cell, room, size);
}

/* The size of the address in a cell with a header of that size; 0 unless the cell is valid. */
haul_inline size_t
checked_size(const haul_cell *cell, size_t header)
{
    size_t size = address_size(cell->data[0]);

    return cell->length == header + size && (uint8_t) cell->data[1] <= 8 * size ? size : 0;
}

/* Stores the binary form, without the last two bytes of its header. */
haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    size_t size = checked_size(cell, BINARY_HEADER);

    memcpy(room, cell->data, STORED_HEADER);
    haul_write_vector(room + STORED_HEADER, haul_read_vector(cell->data + BINARY_HEADER));
    return size > 0 && (uint8_t) cell->data[3] == size && set_address(codec, cell, room, size);
}

/* Makes the binary form. */
haul_inline bool
send_address(const haul_codec *codec, haul_cell *cell, char *room)
{
    size_t size = checked_size(cell, STORED_HEADER);

    memcpy(room, cell->data, STORED_HEADER);
    room[2] = (char) (codec->type == HAUL_TYPE_CIDR);
    room[3] = (char) size;
    haul_write_vector(room + BINARY_HEADER, haul_read_vector(cell->data + STORED_HEADER));
    return size > 0 && haul_cell_set(cell, room, room + BINARY_HEADER + size);
}

/* Writes a number without leading zeros, by shifting those out of its three digits. */
haul_inline char *
write_octet(char *to, uint8_t value)
{
    uint32_t digits = value / 100U | value / 10U % 10 << 8 | value % 10U << 16;
    uint32_t zeros = (uint32_t) (value < 100) + (value < 10);

    haul_write32(to, (digits | (uint32_t) HAUL_ZEROS) >> 8 * zeros);
    return to + 3 - zeros;
}

haul_inline char *
write_ipv4(char *to, const char *address)
{
    for (size_t i = 0; i < 4; i++)
    {
        to = write_octet(to, (uint8_t) address[i]);
        *to++ = '.';
    }
    return to - 1;
}

/* Writes the groups numbered `from` up to `until` in hexadecimal, with colons between them. */
static char *
write_groups(char *to, const uint16_t *groups, size_t from, size_t until)
{
    for (size_t i = from; i < until; i++)
    {
        /* Starts at the highest four bits that are not all zero. */
        for (int shift = (31 - __builtin_clz(groups[i] | 1U)) & ~3; shift >= 0; shift -= 4)
            *to++ = "0123456789abcdef"[groups[i] >> shift & 15];
        *to = ':';
        to += i + 1 < until;
    }
    return to;
}

/*
 * Writes an IPv6 address as inet_net_ntop_ipv6() does.  The first of the longest runs of zero
 * groups becomes a double colon, if it has two groups or more.
 */
static char *
write_ipv6(char *to, const char *address)
{
    uint16_t groups[GROUPS];
    size_t longest = 0;
    size_t after = 0;

    for (size_t i = 0, run = 0; i < GROUPS; i++)
    {
        groups[i] = (uint16_t) haul_read_big_endian(address + 2 * i, 2);
        run = groups[i] == 0 ? run + 1 : 0;
        if (run > longest)
        {
            longest = run;
            after = i + 1;
        }
    }
    if (longest < 2)
        return write_groups(to, groups, 0, GROUPS);
    to = write_groups(to, groups, 0, after - longest);
    *to++ = ':';
    *to++ = ':';

    /* An IPv4 address after nothing but zeros, or zeros and ffff, is shown as one. */
    if (longest != after || !(after == 6 || (after == 5 && groups[5] == UINT16_MAX)))
        return write_groups(to, groups, after, GROUPS);
    to = write_groups(to, groups, after, 6);
    *to = ':';
    return write_ipv4(to + (after == 5), address + 12);
}

/* Prints an address, and its prefix length unless that covers all of an inet. */
haul_inline bool
print_address(const haul_codec *codec, haul_cell *cell, char *room)
{
    size_t size = checked_size(cell, STORED_HEADER);
    uint8_t prefix = (uint8_t) cell->data[1];
    char *to;

    if (size == 0)
        return false;
    to = size == 4 ? write_ipv4(room, cell->data + STORED_HEADER)
                   : write_ipv6(room, cell->data + STORED_HEADER);
    *to = '/';
    return haul_cell_set(
        cell, room,
        prefix == 8 * size && codec->type != HAUL_TYPE_CIDR ? to : write_octet(to + 1, prefix));
}

HAUL_PARSER(inet_text_in, STORED_HEADER + 16, parse_address, NULL)
HAUL_PARSER(inet_binary_in, STORED_HEADER + 16, receive, NULL)
HAUL_PRINTER(inet_text_out, TEXT_ROOM, print_address, NULL)
HAUL_PRINTER(inet_binary_out, BINARY_HEADER + 16, send_address, NULL)

const haul_converters haul_inet_converters = {{inet_text_in, inet_binary_in, NULL},
                                              {inet_text_out, inet_binary_out, NULL}};
