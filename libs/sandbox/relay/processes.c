#define _GNU_SOURCE
#include "processes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"

/* Standard input, output and error, as each side holds them; -1 where there is none. */
struct stdio {
  int relay[3], child[3];
};

/* The child is a copy of this process, so a pointer to a literal means the same in both. */
struct failure {
  int error;
  const char *step;
};

static int signal_fd;

int processes_init(void) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  return signal_fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
}

void processes_reap(void) {
  struct signalfd_siginfo info;
  while (read(signal_fd, &info, sizeof info) > 0) continue;
  int status;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    for (size_t i = 0; i < stream_count; i++) {
      struct stream *stream = streams[i];
      if (stream->pid != pid || stream->exited) continue;
      stream->exited = stream->readable = true;
      stream->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
  }
}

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

void process_spawn(uint64_t id, struct reader *request) {
  struct command command = command_parse(request);
  bool terminal = command.flags & SPAWN_TERMINAL;
  struct stdio stdio = {{-1, -1, -1}, {-1, -1, -1}};
  struct failure failure;
  pid_t pid = 0;
  if (request->failed) failure = (struct failure){EINVAL, "read the command"};
  else if (terminal ? open_terminal(&stdio, &command.size) : open_pipes(&stdio))
    failure = start(&command, stdio.child, &pid);
  else failure = (struct failure){errno, "open stdio"};
  close_all(stdio.child);
  command_free(&command);
  if (failure.step) {
    close_all(stdio.relay);
    link_send_reset(id, failure.error, failure.step);
    return;
  }
  struct stream *stream = terminal ? stream_add(id, STREAM_TERMINAL, stdio.relay[0], stdio.relay[0])
                                   : stream_add(id, STREAM_PIPES, stdio.relay[1], stdio.relay[0]);
  if (!terminal) stream_add(id + 2, STREAM_PIPES, stdio.relay[2], -1);
  stream->pid = pid;
  stream_attach(stream);
}

void process_signal(struct stream *stream, struct reader *request) {
  int number = read_number(request, 1);
  bool whole_group = read_number(request, 1);
  if (stream->pid > 0 && !stream->exited) kill(whole_group ? -stream->pid : stream->pid, number);
}

void process_resize(struct stream *stream, struct reader *request) {
  if (stream->kind != STREAM_TERMINAL || stream->exited) return;
  struct winsize size = read_terminal_size(request);
  ioctl(stream->source, TIOCSWINSZ, &size);
  /* Older gVisor releases neither signal a resize nor tell the master its foreground group. */
  pid_t foreground = tcgetpgrp(stream->source);
  kill(-(foreground > 0 ? foreground : stream->pid), SIGWINCH);
}
