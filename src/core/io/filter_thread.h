/*
 * filter_thread.h: runs a source that filters another, such as a decompressor, on a thread of its
 * own.
 */
#ifndef HAUL_IO_FILTER_THREAD_H
#define HAUL_IO_FILTER_THREAD_H

#include "core/io/source.h"

/*
 * Starts the thread, and returns a source of what filter gives; closing that source joins the
 * thread and closes filter.  *input is the filter's pointer to the source that it reads.  Unless
 * that source is any_thread, the pointer is redirected, so that the source is read only by the
 * thread that reads the result.  Returns NULL, with nothing changed, when there is no memory or no
 * thread to be had.
 */
haul_source *haul_filter_thread_start(haul_source *filter, haul_source **input);

#endif
