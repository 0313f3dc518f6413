#include "file_link.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol.h"

static struct queue outbox;
static const char *unfinished;

void file_remove_at_exit(const char *path) { unfinished = path; }

static void remove_unfinished(void) {
  if (unfinished) unlink(unfinished);
  unfinished = NULL;
}

static _Noreturn void give_up(void) {
  remove_unfinished();
  exit(EXIT_FAILURE);
}

static void flush(void) {
  for (size_t written = 0; written < outbox.length;) {
    ssize_t count = write(STDOUT_FILENO, outbox.bytes + written, outbox.length - written);
    if (count < 0) give_up();
    written += count;
  }
  outbox.length = 0;
}

static void end_message(size_t start) {
  message_end(&outbox, start);
  if (outbox.length >= MAX_PIECE_BYTES) flush();
}

uint8_t file_receive(struct reader *payload) {
  static uint8_t bytes[MAX_REQUEST_BYTES];
  struct reader head = {bytes, MESSAGE_HEAD_BYTES, false};
  if (fread(bytes, 1, MESSAGE_HEAD_BYTES, stdin) < MESSAGE_HEAD_BYTES) give_up();
  uint8_t type = read_number(&head, 1);
  size_t length = read_number(&head, MESSAGE_HEAD_BYTES - 1);
  if (length > sizeof bytes || fread(bytes, 1, length, stdin) < length) give_up();
  *payload = (struct reader){bytes, length, false};
  return type;
}

void file_send_total(uint64_t bytes) {
  size_t start = message_begin(&outbox, MESSAGE_TOTAL);
  queue_append_number(&outbox, bytes, 8);
  end_message(start);
}

static enum entry_type type_of(mode_t mode) {
  return S_ISREG(mode) ? ENTRY_FILE : S_ISDIR(mode) ? ENTRY_DIRECTORY : S_ISLNK(mode) ? ENTRY_SYMLINK : ENTRY_OTHER;
}

void file_send_entry(const char *path, const char *name, const struct stat *status) {
  char target[PATH_MAX];
  ssize_t length = S_ISLNK(status->st_mode) ? readlink(path, target, sizeof target - 1) : 0;
  target[length > 0 ? length : 0] = '\0';
  size_t start = message_begin(&outbox, MESSAGE_ENTRY);
  queue_append_number(&outbox, type_of(status->st_mode), 1);
  queue_append_number(&outbox, status->st_mode & 07777, 2);
  queue_append_number(&outbox, status->st_uid, 4);
  queue_append_number(&outbox, status->st_gid, 4);
  queue_append_number(&outbox, status->st_size, 8);
  queue_append_number(&outbox, status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000, 8);
  queue_append_string(&outbox, name);
  queue_append_string(&outbox, target);
  end_message(start);
}

void file_send_content(int fd, const char *path, uint64_t most) {
  while (most > 0) {
    size_t start = message_begin(&outbox, MESSAGE_CONTENT);
    ssize_t count = read(fd, queue_reserve(&outbox, MAX_PIECE_BYTES), most < MAX_PIECE_BYTES ? most : MAX_PIECE_BYTES);
    if (count <= 0) outbox.length -= MESSAGE_HEAD_BYTES;
    if (count < 0) file_fail(errno, "read", path);
    if (count == 0) return;
    outbox.length += count;
    most -= count;
    end_message(start);
  }
}

_Noreturn void file_succeed(void) {
  message_add_empty(&outbox, MESSAGE_DONE);
  flush();
  exit(EXIT_SUCCESS);
}

_Noreturn void file_fail(int error, const char *step, const char *path) {
  remove_unfinished();
  message_add_failure(&outbox, error, step, path);
  flush();
  exit(EXIT_FAILURE);
}
