#include "cli/sniff/recall.h"

const haul_file_options *
haul_recall(haul_findings *found, const char *path, const haul_file_options *given)
{
    return given;
}

bool
haul_recall_rule(haul_findings *found, size_t field)
{
    return false;
}
