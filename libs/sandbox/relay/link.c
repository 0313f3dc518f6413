#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct queue input, output;

/*
 * Leaves /dev/null as standard input, output and error: programs made for containers write logs to
 * /proc/1/fd/1, and standard error began as a file on the host, which nothing in here may fill.
 */
bool link_init(void) {
  if (fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, LINK_INPUT) != LINK_INPUT) return false;
  if (fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, LINK_OUTPUT) != LINK_OUTPUT) return false;
  for (int fd = 0; fd < 3; fd++) {
    close(fd);
    if (open("/dev/null", O_RDWR) != fd) return false;
  }
  return fcntl(LINK_INPUT, F_SETFL, O_NONBLOCK) == 0 && fcntl(LINK_OUTPUT, F_SETFL, O_NONBLOCK) == 0;
}

void link_send(uint8_t type, uint64_t id, const void *payload, size_t length) {
  queue_append_number(&output, type, 1);
  queue_append_number(&output, id, ID_BYTES);
  queue_append_number(&output, length, LENGTH_BYTES);
  queue_append(&output, payload, length);
  queue_append_number(&output, TRAILER, 1);
}

void link_send_number(uint8_t type, uint64_t id, uint64_t value, size_t width) {
  uint8_t payload[sizeof value];
  put_number(payload, value, width);
  link_send(type, id, payload, width);
}

void link_send_reset(uint64_t id, int error, const char *step) {
  char payload[256] = {(char)error};
  snprintf(payload + 1, sizeof payload - 1, "%s: %s", step, strerror(error));
  link_send(FRAME_RESET, id, payload, 1 + strlen(payload + 1));
}

bool link_has_output(void) { return output.length > 0; }

bool link_is_congested(void) { return output.length >= 2 * MAX_DATA_BYTES; }

/* Returns how many bytes it used: none when the frame is still incomplete. */
static size_t parse_frame(struct reader frame, frame_handler *handle) {
  uint8_t type = read_number(&frame, 1);
  if (type == FRAME_PADDING) return frame.failed ? 0 : 1;
  uint64_t id = read_number(&frame, ID_BYTES);
  size_t length = read_number(&frame, LENGTH_BYTES);
  if (length > MAX_REQUEST_BYTES) exit(EXIT_FAILURE);
  if (frame.failed || frame.length <= length) return 0;
  /* No trailer: a host died in mid-frame, and its successor's padding filled the rest. */
  if (frame.bytes[length] == TRAILER) handle(type, id, &(struct reader){frame.bytes, length, false});
  return HEADER_BYTES + length + 1;
}

bool link_receive(frame_handler *handle) {
  ssize_t count = read(LINK_INPUT, queue_reserve(&input, MAX_DATA_BYTES), MAX_DATA_BYTES);
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  input.length += count;
  size_t parsed = 0, used;
  while ((used = parse_frame((struct reader){input.bytes + parsed, input.length - parsed, false}, handle)))
    parsed += used;
  queue_consume(&input, parsed);
  return true;
}

bool link_flush(void) {
  if (output.length == 0) return true;
  ssize_t count = write(LINK_OUTPUT, output.bytes, output.length);
  if (count < 0) return errno == EAGAIN || errno == EINTR;
  queue_consume(&output, count);
  return true;
}
