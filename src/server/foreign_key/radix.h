/*
 * radix.h: sorts items by a 64-bit word.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_RADIX_H
#define HAUL_SERVER_FOREIGN_KEY_RADIX_H

/* The two numbers are the caller's. */
typedef struct haul_fk_item
{
    uint64 word;
    uint32 number;
    uint32 size;
} haul_fk_item;

/* `scratch` has room for as many items. */
void haul_fk_sort_items(haul_fk_item *items, haul_fk_item *scratch, Size count);

#endif
