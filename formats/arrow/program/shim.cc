/*
 * shim.cc: the only code that calls Apache Arrow's library.  It looks at no value.
 *
 * The process serves one statement, so any failure simply ends it.  All work is on one thread.
 */
#include "shim.h"

#include "ranges.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <numeric>

#include <arrow/c/bridge.h>
#include <arrow/io/buffered.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/cpu_info.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/size_statistics.h>

namespace
{

using Batch = std::shared_ptr<arrow::RecordBatch>;
using File = std::shared_ptr<arrow::io::RandomAccessFile>;
using Sink = std::shared_ptr<arrow::io::OutputStream>;

/* Some batches of one schema.  next() returns null after the last. */
struct Source
{
    std::shared_ptr<arrow::Schema> schema;
    std::function<Batch()> next;
};

/* What shim_open() has opened last. */
Source opened;

/* The input, if it is read by ranges. */
File ranges;

/* A decoded batch should stay in the processor's cache, and fit in the socket's buffer. */
constexpr int64_t BATCH_ROWS = 2048;
constexpr int64_t BATCH_BYTES = 4 << 20;

constexpr int64_t BUFFER_BYTES = 128 << 10;

/* Each range costs a request, so a column's buffer is then larger, within a limit for them all. */
constexpr int64_t RANGE_BYTES = 4 << 20;
constexpr int64_t ALL_RANGES_BYTES = 64 << 20;

constexpr int64_t SMALL_DICTIONARY_BYTES = 2 << 10;

/* A row group is held in memory until it is complete, so it ends after this much input. */
constexpr int64_t ROW_GROUP_BYTES = 256 << 20;

/*
 * A column whose dictionary outgrows this is written in Parquet's PLAIN encoding for the rest of
 * its row group.
 */
constexpr int64_t DICTIONARY_BYTES = 128 << 10;

/* Ends the process with the error, if there is one. */
void
must(const arrow::Status &status)
{
    if (!status.ok())
        program_fail(status.message().c_str());
}

template <typename Value>
Value
must(arrow::Result<Value> result)
{
    must(result.status());
    return std::move(result).ValueUnsafe();
}

/* Reports an uncaught exception.  Parquet's code throws, and not all of that becomes a Status. */
[[noreturn]] void
fail_with_exception()
{
    try
    {
        if (std::current_exception())
            throw;
    }
    catch (const std::exception &exception)
    {
        program_fail(exception.what());
    }
    std::abort();
}

/* Whether the file has those bytes at that offset. */
bool
has_bytes(const File &file, int64_t at, const std::string &bytes)
{
    return at >= 0 &&
           must(file->ReadAt(at, static_cast<int64_t>(bytes.size())))->ToString() == bytes;
}

/* Adds the numbers of the Parquet columns that hold a field, which may be nested. */
void
add_leaves(const parquet::arrow::SchemaField &field, std::vector<int> &leaves)
{
    if (field.is_leaf())
        leaves.push_back(field.column_index);
    for (const auto &child : field.children)
        add_leaves(child, leaves);
}

/*
 * Whether a column of strings is best read as a dictionary.  Arrow copies the dictionary for each
 * batch, but expands a dictionary much more slowly than builder.c does.
 */
bool
has_only_small_dictionaries(const parquet::FileMetaData &file, int leaf)
{
    const parquet::ColumnDescriptor *column = file.schema()->Column(leaf);

    if (!column->logical_type()->is_string() || column->path()->ToDotVector().size() > 1)
        return false;
    for (int group = 0; group < file.num_row_groups(); group++)
    {
        auto chunk = file.RowGroup(group)->ColumnChunk(leaf);

        if (!chunk->has_dictionary_page() || chunk->encoding_stats().empty() ||
            chunk->data_page_offset() - chunk->dictionary_page_offset() > SMALL_DICTIONARY_BYTES)
            return false;
        for (const auto &pages : chunk->encoding_stats())
            if (pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
                pages.encoding != parquet::Encoding::RLE_DICTIONARY &&
                pages.encoding != parquet::Encoding::PLAIN_DICTIONARY)
                return false;
    }
    return true;
}

std::shared_ptr<parquet::arrow::FileReader>
open_parquet(const File &file)
{
    parquet::ReaderProperties pages;
    parquet::ArrowReaderProperties arrays(/* use_threads = */ false);
    parquet::arrow::FileReaderBuilder builder;

    pages.enable_buffered_stream();
    pages.set_buffer_size(ranges ? RANGE_BYTES : BUFFER_BYTES);
    pages.set_page_checksum_verification(true);
    arrays.set_pre_buffer(false);
    arrays.set_arrow_extensions_enabled(true);
    arrays.set_smallest_decimal_enabled(true);

    /* As nanoseconds, INT96 would wrap around outside the years 1677 to 2262. */
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

    if (has_bytes(file, 0, "PARE"))
        program_fail("the file is encrypted");
    must(builder.Open(file, pages));
    auto metadata = builder.raw_reader()->metadata();

    if (metadata->is_encryption_algorithm_set())
        program_fail("the file is encrypted");
    if (ranges && metadata->num_columns() > ALL_RANGES_BYTES / RANGE_BYTES)
    {
        pages.set_buffer_size(std::max(BUFFER_BYTES, ALL_RANGES_BYTES / metadata->num_columns()));
        must(builder.Open(file, pages, metadata));
    }
    for (int leaf = 0; leaf < metadata->num_columns(); leaf++)
        arrays.set_read_dictionary(leaf, has_only_small_dictionaries(*metadata, leaf));
    return must(builder.properties(arrays)->Build());
}

/*
 * Estimates a row group's size in memory.  Strings that repeat take far more room in memory than in
 * the file, and newer files say how much.
 */
int64_t
decoded_bytes(const parquet::RowGroupMetaData &group)
{
    int64_t strings = 0;

    for (int leaf = 0; leaf < group.num_columns(); leaf++)
        if (auto sizes = group.ColumnChunk(leaf)->size_statistics())
            strings += sizes->unencoded_byte_array_data_bytes.value_or(0);
    return std::max(strings, group.total_byte_size());
}

/* Reads batches of about BATCH_BYTES, and checks at the end that no rows were missing. */
Source
read_parquet(const File &file, const std::vector<int> &columns)
{
    auto reader = open_parquet(file);
    auto metadata = reader->parquet_reader()->metadata();
    std::vector<int> groups(reader->num_row_groups());
    std::vector<int> leaves;
    int64_t widest_row = 1;
    int64_t missing = 0; /* the rows that the footer promises and no batch has had yet */

    std::iota(groups.begin(), groups.end(), 0);
    for (int number : groups)
    {
        auto group = metadata->RowGroup(number);

        missing += group->num_rows();
        widest_row =
            std::max(widest_row, decoded_bytes(*group) / std::max<int64_t>(group->num_rows(), 1));
    }
    reader->set_batch_size(std::clamp<int64_t>(BATCH_BYTES / widest_row, 1, BATCH_ROWS));
    for (int column : columns)
        add_leaves(reader->manifest().schema_fields.at(column), leaves);

    std::shared_ptr<arrow::RecordBatchReader> batches =
        must(columns.empty() ? reader->GetRecordBatchReader(std::vector<int>())
                             : reader->GetRecordBatchReader(groups, leaves));
    auto next = [reader, batches, missing]() mutable {
        Batch batch = must(batches->Next());

        missing -= batch ? batch->num_rows() : 0;
        if (!batch && missing != 0)
            program_fail("the file does not hold as many rows as its footer says");
        return batch;
    };
    return {batches->schema(), next};
}

/*
 * Checks a batch in full.  An IPC batch is the file's own bytes, offsets and all, and reading it
 * checks none of them.
 */
Batch
validated(Batch batch)
{
    if (batch)
        must(batch->ValidateFull());
    return batch;
}

Source
read_ipc_file(const File &file, const arrow::ipc::IpcReadOptions &options)
{
    auto reader = must(arrow::ipc::RecordBatchFileReader::Open(file, options));
    auto next = [reader, number = 0]() mutable {
        return number < reader->num_record_batches()
                   ? validated(must(reader->ReadRecordBatch(number++)))
                   : nullptr;
    };

    return {reader->schema(), next};
}

/*
 * Reads an IPC stream, which must end with its end marker.  To Arrow a stream may end after any
 * batch, which would hide a truncated file.
 */
Source
read_ipc_stream(const File &file, const arrow::ipc::IpcReadOptions &options)
{
    int64_t size = must(file->GetSize());
    auto input = must(arrow::io::RandomAccessFile::GetStream(file, 0, size));
    auto reader = must(arrow::ipc::RecordBatchStreamReader::Open(input, options));
    auto next = [file, size, input, reader]() {
        int64_t before = must(input->Tell());
        Batch batch = validated(must(reader->Next()));

        if (!batch && must(input->Tell()) != size)
            program_fail("there is data after the end of the stream");
        if (!batch && (before == size ||
                       !has_bytes(file, size - 8, std::string("\xff\xff\xff\xff\0\0\0\0", 8))))
            program_fail("the stream is truncated: it has no end marker");
        return batch;
    };

    return {reader->schema(), next};
}

/* The stream through which Arrow's writers reach program_output(). */
struct Output : arrow::io::OutputStream
{
    int64_t position = 0;

    arrow::Status Write(const void *data, int64_t length) override
    {
        program_output(static_cast<const char *>(data), static_cast<size_t>(length));
        position += length;
        return arrow::Status::OK();
    }
    arrow::Result<int64_t> Tell() const override
    {
        return position;
    }
    arrow::Status Close() override
    {
        return arrow::Status::OK();
    }
    bool closed() const override
    {
        return false;
    }
};

void
write_parquet(const Source &batches, const Sink &sink, arrow::Compression::type codec,
              int64_t row_group_rows)
{
    auto properties = parquet::WriterProperties::Builder()
                          .compression(codec)
                          ->max_row_group_length(row_group_rows)
                          ->dictionary_pagesize_limit(DICTIONARY_BYTES)
                          ->enable_store_decimal_as_integer()
                          ->enable_page_checksum()
                          ->build();
    auto writer = must(parquet::arrow::FileWriter::Open(
        *batches.schema, arrow::default_memory_pool(), sink, properties));
    int64_t rows = 0;
    int64_t bytes = 0;

    while (Batch batch = batches.next())
    {
        if (bytes > ROW_GROUP_BYTES)
        {
            must(writer->NewBufferedRowGroup());
            rows = bytes = 0;
        }
        must(writer->WriteRecordBatch(*batch));
        rows += batch->num_rows();
        bytes = rows < row_group_rows ? bytes + arrow::util::TotalBufferSize(*batch) : 0;
        rows %= row_group_rows;
    }
    must(writer->Close());
}

void
write_ipc(const Source &batches, const Sink &sink, arrow::Compression::type codec, bool as_stream)
{
    auto options = arrow::ipc::IpcWriteOptions::Defaults();

    options.use_threads = false;
    options.codec = must(arrow::util::Codec::Create(codec));
    auto writer = must(as_stream ? arrow::ipc::MakeStreamWriter(sink, batches.schema, options)
                                 : arrow::ipc::MakeFileWriter(sink, batches.schema, options));

    while (Batch batch = batches.next())
        must(writer->WriteRecordBatch(*batch));
    must(writer->Close());
}

} // namespace

void
shim_prepare(void)
{
    std::set_terminate(fail_with_exception);
    (void) arrow::internal::CpuInfo::GetInstance();
    (void) arrow::default_memory_pool();
}

void
shim_use_ranges(int64_t size)
{
    ranges = std::make_shared<RangeFile>(size);
}

ArrowSchema
shim_open(bool is_parquet, int file, const int *columns, size_t count)
{
    /*
     * Arrow's file object closes the descriptor when it is destroyed, so one object serves every
     * call.
     */
    static const File input = ranges ? ranges : must(arrow::io::ReadableFile::Open(file));
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    ArrowSchema schema;

    opened = {}; /* two readers at once would hold two copies of the footer */
    options.included_fields.assign(columns, columns + count);
    options.use_threads = false;
    opened = is_parquet                      ? read_parquet(input, options.included_fields)
             : has_bytes(input, 0, "ARROW1") ? read_ipc_file(input, options)
                                             : read_ipc_stream(input, options);
    must(arrow::ExportSchema(*opened.schema, &schema));
    return schema;
}

bool
shim_read(ArrowArray *out)
{
    Batch batch = opened.next();

    if (batch)
        must(arrow::ExportRecordBatch(*batch, out));
    return batch != nullptr;
}

void
shim_write(const shim_output *output, ArrowSchema *schema, bool (*next)(void *, ArrowArray *),
           void *state)
{
    const std::string container = output->container;
    std::string codec = output->codec;
    Source batches = {must(arrow::ImportSchema(schema))};
    Sink sink = must(arrow::io::BufferedOutputStream::Create(
        BUFFER_BYTES, arrow::default_memory_pool(), std::make_shared<Output>()));

    batches.next = [&]() {
        ArrowArray array;

        return next(state, &array) ? must(arrow::ImportRecordBatch(&array, batches.schema))
                                   : nullptr;
    };
    if (codec == "none")
        codec = "uncompressed";
    if (codec == "lz4" && container == "parquet")
        codec = "lz4_raw";
    auto compression = must(arrow::util::Codec::GetCompressionType(codec));

    if (container == "parquet")
        write_parquet(batches, sink, compression, output->row_group_rows);
    else
        write_ipc(batches, sink, compression, container == "stream");
    must(sink->Close());
}
