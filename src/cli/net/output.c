/*
 * output.c: chooses between a local file and an upload.
 */
#include "cli/net/output.h"

#include "cli/net/request.h"
#include "cli/net/upload.h"

#include <unistd.h>

haul_atomic_file *
haul_output_open(const char *name)
{
    name = haul_public_name(name);
    if (haul_is_http_name(name))
        haul_throw(HAUL_EXIT_USAGE,
                   "\"%s\" cannot be written to\nhint: Name a file, or s3://BUCKET/KEY.", name);
    return haul_is_s3_name(name) ? haul_upload_open(name) : haul_atomic_file_open(name);
}

/* An object is also removed to clean up after a failure, which must not cut the request short. */
bool
haul_output_remove(const char *name)
{
    haul_request request = {
        .name = name,
        .http = {.method = "DELETE",
                 .is_cleanup = haul_failure_is_pending() || haul_failure_is_unwinding()}};
    haul_http *http;
    bool is_removed;

    if (!haul_is_s3_name(name))
        return unlink(name) == 0;
    http = haul_http_borrow();
    is_removed = haul_request_start(&request, http);
    haul_http_give_back(http);
    return is_removed;
}
