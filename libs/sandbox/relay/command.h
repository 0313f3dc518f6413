/* Turns a freshly forked child into the command that the host asked for. */
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>

#include "bytes.h"

struct command {
  uint8_t flags;
  uid_t uid;
  gid_t gid;
  uint64_t capabilities;
  struct winsize size;
  char *cwd, **args, **env;
};

/* The strings stay in the request. Call `command_free` even when the request turns out malformed. */
struct command command_parse(struct reader *request);

/* A SPAWN's payload with another size, directory and arguments, and more variables. Free its `cwd` as well. */
struct command command_derive(struct reader *defaults, struct reader *changes);

void command_free(struct command *command);
struct winsize read_terminal_size(struct reader *request);

/* Returns only on failure, with the name of the step that set errno. */
const char *command_become(const struct command *command, const int stdio[3]);
