/* Starts a child on pipes or on a terminal. */
#pragma once

#include "command.h"

/* The child is a copy of this process, so a pointer to a literal means the same in both. */
struct failure {
  int error;
  const char *step;
};

struct launch {
  /* Its step is null if the command runs. */
  struct failure failure;
  pid_t pid;
  /* The relay's ends, which do not block. A terminal has only the first. */
  int stdio[3];
};

struct launch launch_command(const struct command *command);

int copy_descriptor(int fd);
void resize_terminal(int master, pid_t leader, struct winsize size);
uint8_t exit_code_of(int status);
