/*
 * detect.c: runs the steps of detection in order.
 */
#include "cli/detect/detect.h"

#include "cli/detect/steps.h"

haul_detector *
haul_detection_begin(const char *path, const haul_file_options *options,
                     const haul_column_list *target)
{
    haul_detector *detector = haul_detector_open(path, options);

    haul_recall_options(detector, path);
    haul_parse_mappings(detector->profile);
    haul_recognise(detector, path);
    if (detector->profile->delimited)
        haul_find_layout(detector, target);
    haul_buffer_free(&detector->start);
    haul_sample_free(&detector->sample);
    return detector;
}

haul_row_reader *
haul_detection_finish(haul_detector *detector)
{
    haul_row_reader *reader;

    haul_resolve(detector);
    haul_warn_of_idle_options(detector->profile);
    haul_summarise(detector);

    /* A reader that has listed the file's names has begun to read it, and goes on from there. */
    if (detector->reader == NULL || detector->profile->textual)
        haul_detector_begin_pass(detector, detector->profile, /* last_pass = */ true);
    reader = haul_file_reader_take_over(detector->reader);
    detector->reader = NULL;
    detector->file = NULL;
    haul_detector_close(detector);
    return reader;
}

/* Sets the profile's fields and column_of, by however the format names its values. */
static void
match_fields(haul_detector *detector, const haul_column_list *target)
{
    const haul_format *format = detector->profile->format;

    if (detector->profile->delimited)
        haul_match_header(detector, target);
    else if ((format->flags & HAUL_FORMAT_BY_NAME) == 0)
        haul_match_columns(detector, target);
    else if (format->reader->list_names != NULL)
        haul_match_listed(detector, target);
    else
        haul_match_keys(detector, target);
}

haul_row_reader *
haul_open_file(const char *path, const haul_file_options *options, const haul_column_list *target)
{
    haul_detector *detector = haul_detection_begin(path, options, target);

    match_fields(detector, target);
    haul_bind(detector, target);
    if (detector->profile->textual && !detector->profile->options->strict)
        (void) haul_scan_values(detector, /* infers_types = */ false, /* tolerant = */ true);
    return haul_detection_finish(detector);
}
