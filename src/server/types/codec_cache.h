/*
 * codec_cache.h: the tables for the converters that cost too much to make for every statement.
 */
#ifndef HAUL_SERVER_TYPES_CODEC_CACHE_H
#define HAUL_SERVER_TYPES_CODEC_CACHE_H

/* The session's time zone, valid until the backend exits; NULL if it cannot be tabulated. */
const struct haul_zone *haul_session_zone(void);

/* The labels of an enum that this transaction may use, in the current memory context. */
const struct haul_labels *haul_enum_labels(Oid type);

#endif
