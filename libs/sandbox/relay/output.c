#include "output.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t least(size_t one, size_t other) { return one < other ? one : other; }

/* Mapped, so that only what has been written takes memory, or room in a snapshot. */
bool output_init(struct output *output) {
  uint8_t *rings = mmap(NULL, 2 * OUTPUT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (rings == MAP_FAILED) return false;
  *output = (struct output){.bytes = rings, .from_stderr = rings + OUTPUT_BYTES};
  return true;
}

void output_free(struct output *output) {
  if (output->bytes) munmap(output->bytes, 2 * OUTPUT_BYTES);
  output->bytes = output->from_stderr = NULL;
}

uint64_t output_start(const struct output *output) {
  return output->end > OUTPUT_BYTES ? output->end - OUTPUT_BYTES : 0;
}

ssize_t output_read_from(struct output *output, int fd, bool is_stderr, size_t most) {
  size_t at = output->end % OUTPUT_BYTES;
  ssize_t count = read(fd, output->bytes + at, least(most, OUTPUT_BYTES - at));
  if (count <= 0) return count;
  memset(output->from_stderr + at, is_stderr, count);
  output->end += count;
  return count;
}

struct piece output_piece(const struct output *output, uint64_t offset, size_t most) {
  size_t at = offset % OUTPUT_BYTES;
  size_t length = least(least(most, output->end - offset), OUTPUT_BYTES - at);
  const uint8_t *marks = output->from_stderr + at;
  const uint8_t *change = memchr(marks, !*marks, length);
  return (struct piece){output->bytes + at, change ? (size_t)(change - marks) : length, *marks};
}
