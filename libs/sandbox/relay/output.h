/* The latest output of a command, both kinds in the order in which they were read. */
#pragma once

#include <sys/types.h>

#include "bytes.h"

#define OUTPUT_BYTES (1024 * 1024)

struct output {
  /* Two rings: the bytes, and for each whether it is from standard error. */
  uint8_t *bytes, *from_stderr;
  /* How much there has ever been. Offsets count from the first byte. */
  uint64_t end;
};

struct piece {
  const uint8_t *bytes;
  size_t length;
  bool from_stderr;
};

bool output_init(struct output *output);
void output_free(struct output *output);
uint64_t output_start(const struct output *output);

/* Returns as `read` does. */
ssize_t output_read_from(struct output *output, int fd, bool is_stderr, size_t most);

/* The longest run of one kind at an offset that is still kept. */
struct piece output_piece(const struct output *output, uint64_t offset, size_t most);
