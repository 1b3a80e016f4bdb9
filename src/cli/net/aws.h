/*
 * aws.h: how to reach S3, as the environment and AWS's two profile files say.
 *
 * Nothing else is consulted: no program is run, and no metadata service is asked.
 */
#ifndef HAUL_NET_AWS_H
#define HAUL_NET_AWS_H

#include "cli/common/text.h"

/* A setting that is absent is NULL, except for the region.  Never print the first four. */
typedef struct haul_aws
{
    const char *key_id; /* NULL if requests go unsigned */
    const char *secret;
    const char *token;
    const char *endpoint; /* without a slash at its end */
    const char *region;
    const char *ca_bundle;
} haul_aws;

/* Returns the settings, which are read once; or NULL, with a worded cause.  Any thread. */
const haul_aws *haul_aws_settings(void);

/* Whether text can be the name of a region, and so part of a host's name. */
bool haul_is_region(const char *text);

/* The value of an environment variable; NULL if it is unset or empty. */
const char *haul_variable(const char *name);

#endif
