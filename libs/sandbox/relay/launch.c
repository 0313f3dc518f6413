#define _GNU_SOURCE
#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.h"

/* Standard input, output and error, as each side holds them; -1 where there is none. */
struct stdio {
  int relay[3], child[3];
};

static bool open_pipes(struct stdio *stdio) {
  for (int fd = 0; fd < 3; fd++) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return false;
    stdio->child[fd] = ends[fd != STDIN_FILENO];
    stdio->relay[fd] = ends[fd == STDIN_FILENO];
    fcntl(stdio->relay[fd], F_SETFL, O_NONBLOCK);
  }
  return true;
}

static bool open_terminal(struct stdio *stdio, const struct winsize *size) {
  int master = stdio->relay[0] = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  const char *name = master >= 0 && unlockpt(master) == 0 ? ptsname(master) : NULL;
  if (!name || ioctl(master, TIOCSWINSZ, size) < 0) return false;
  for (int fd = 0; fd < 3; fd++)
    if ((stdio->child[fd] = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) return false;
  return true;
}

static void close_all(const int fds[3]) {
  for (int i = 0; i < 3; i++)
    if (fds[i] >= 0) close(fds[i]);
}

/* Returns once the command runs or has failed: a successful exec closes the report pipe unwritten. */
static struct failure start(const struct command *command, const int stdio[3], pid_t *pid) {
  int report[2];
  if (pipe2(report, O_CLOEXEC) < 0) return (struct failure){errno, "open a pipe"};
  struct failure failure = {0};
  if ((*pid = fork()) < 0) failure = (struct failure){errno, "fork"};
  if (*pid == 0) {
    failure.step = command_become(command, stdio);
    failure.error = errno;
    _exit(write(report[1], &failure, sizeof failure) < 0 ? 126 : 127);
  }
  close(report[1]);
  if (read(report[0], &failure, sizeof failure) < 0) failure = (struct failure){errno, "await the command"};
  close(report[0]);
  return failure;
}

struct launch launch_command(const struct command *command) {
  struct stdio stdio = {{-1, -1, -1}, {-1, -1, -1}};
  struct launch launch = {0};
  if (command->flags & SPAWN_TERMINAL ? open_terminal(&stdio, &command->size) : open_pipes(&stdio))
    launch.failure = start(command, stdio.child, &launch.pid);
  else launch.failure = (struct failure){errno, "open stdio"};
  close_all(stdio.child);
  if (launch.failure.step) close_all(stdio.relay);
  memcpy(launch.stdio, stdio.relay, sizeof launch.stdio);
  return launch;
}

int copy_descriptor(int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }

void resize_terminal(int master, pid_t leader, struct winsize size) {
  ioctl(master, TIOCSWINSZ, &size);
  /* Older gVisor releases neither signal a resize nor tell the master its foreground group. */
  pid_t foreground = tcgetpgrp(master);
  kill(-(foreground > 0 ? foreground : leader), SIGWINCH);
}

uint8_t exit_code_of(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status); }
