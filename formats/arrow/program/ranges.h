/*
 * ranges.h: for shim.cc, the file through which Arrow's readers reach program_fetch().
 */
#ifndef ARROW_RANGES_H
#define ARROW_RANGES_H

#include "shim.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

/* Arrow's own ReadAt() seeks and then reads, which will do for one thread. */
class RangeFile : public arrow::io::RandomAccessFile
{
    const int64_t size;
    int64_t position = 0;

    /* How many of the next `length` bytes the file has. */
    int64_t available(int64_t length) const
    {
        return std::max<int64_t>(std::min(length, size - position), 0);
    }

  public:
    explicit RangeFile(int64_t size) : size(size)
    {
    }
    arrow::Result<int64_t> Read(int64_t length, void *data) override
    {
        length = available(length);
        program_fetch(static_cast<char *>(data), static_cast<size_t>(length),
                      static_cast<uint64_t>(position));
        position += length;
        return length;
    }
    arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) override
    {
        ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                              arrow::AllocateBuffer(available(length)));
        ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
        return buffer;
    }
    arrow::Status Seek(int64_t offset) override
    {
        if (offset < 0)
            return arrow::Status::Invalid("an offset in the file is negative");
        position = offset;
        return arrow::Status::OK();
    }
    arrow::Result<int64_t> Tell() const override
    {
        return position;
    }
    arrow::Result<int64_t> GetSize() override
    {
        return size;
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

#endif
