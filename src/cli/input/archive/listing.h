/*
 * listing.h: an archive as the sorted list of its members, and the limits on that list.
 */
#ifndef HAUL_ARCHIVE_LISTING_H
#define HAUL_ARCHIVE_LISTING_H

#include "cli/input/archive/library.h"
#include "cli/input/archive/spool.h"

/* The longest name of a member. */
#define HAUL_MEMBER_NAME_BYTES 1024

typedef enum haul_member_place
{
    HAUL_MEMBER_STORED,  /* at `offset` in the archive: a member of a tar that is not compressed */
    HAUL_MEMBER_SPOOLED, /* at `offset` in the spool: one of any other tar, or a zip's small one */
    HAUL_MEMBER_PACKED   /* in a zip, and decompressed anew for each reading */
} haul_member_place;

typedef struct haul_member
{
    const char *name;        /* in UTF-8; no part of it is empty, "." or ".." */
    haul_location_kind kind; /* HAUL_LOCATION_STREAM for a symbolic link, a device or a pipe */
    uint64_t size;
    bool is_encrypted;
    const char *same_as; /* the name that a hard link stands for, or NULL */
    size_t ordinal;      /* how many headers come before its own */
    haul_member_place place;
    uint64_t offset;
} haul_member;

typedef struct haul_file_archive
{
    const char *name;
    bool is_zip;
    haul_member *members; /* what a folder holds comes directly after the folder's name */
    size_t count, capacity;
    size_t header_count;
    haul_arena arena;

    haul_byte_spool *spool;
    bool owns_spool;
    size_t spooling_passes; /* see haul_zip_prepare() */

    /* For the limits. */
    struct haul_file_archive *outermost; /* which may be this one */
    int depth;                           /* 1 for the outermost */
    uint64_t expanded;                   /* the sum of the members' sizes */
    uint64_t room; /* of the outermost: how much more may be listed within it */
} haul_file_archive;

/* The member of that name, or NULL. */
haul_member *haul_file_archive_find(const haul_file_archive *archive, const char *name);

/*
 * The position of the first member that has this name or lies in a folder of this name; or the
 * count of members if there is none.  "" is the folder that holds all.
 */
size_t haul_file_archive_first_within(const haul_file_archive *archive, const char *name);

/* Whether a member has that name, or lies in a folder of that name. */
bool haul_member_is_within(const haul_member *member, const char *name);

/* Drops the parts of a name that are empty or ".", in place.  Returns false if one is "..". */
bool haul_tidy_member_name(char *name);

/* ---- For the code that lists an archive.  These throw. ---- */

/* Applies the limits to a new archive of that size.  `outer` is the one that holds it, or NULL. */
void haul_listing_begin(haul_file_archive *archive, uint64_t size, haul_file_archive *outer);

/*
 * Adds the entry whose header `library` has just read, and returns it until the next call.  A name
 * that is not UTF-8 is taken to be in that other encoding.
 */
haul_member *haul_listing_add(haul_file_archive *archive, const haul_library *library,
                              const char *encoding);

/* Sorts the members, checks that each name means one thing, and resolves hard links. */
void haul_listing_finish(haul_file_archive *archive);

/* Refuses an archive that expands past its limit. */
_Noreturn void haul_listing_refuse_size(const haul_file_archive *archive);

/* Copies the data of the library's current entry, which is that member, to the spool.  No throw. */
bool haul_member_to_spool(haul_file_archive *archive, haul_member *member, haul_library *library);

#endif
