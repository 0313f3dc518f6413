/* The messages of the service for files. Its process ends when its caller has gone. */
#pragma once

#include <sys/stat.h>

#include "messages.h"

enum entry_type { ENTRY_FILE = 1, ENTRY_DIRECTORY, ENTRY_SYMLINK, ENTRY_OTHER };

/* The payload lasts until the next call. */
uint8_t file_receive(struct reader *payload);

void file_send_total(uint64_t bytes);
/* `path` is where it lies, and `name` what the caller is told. */
void file_send_entry(const char *path, const char *name, const struct stat *status);
/* Up to the file's end, or `most`. */
void file_send_content(int fd, const char *path, uint64_t most);

/* Each gives the last answer, and ends the process. */
_Noreturn void file_succeed(void);
_Noreturn void file_fail(int error, const char *step, const char *path);

/* Has this file removed if the process ends. Null takes that back. */
void file_remove_at_exit(const char *path);
