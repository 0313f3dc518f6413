#define _GNU_SOURCE
#include "processes.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs.h"
#include "launch.h"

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
    jobs_note_exit(pid, status);
    for (size_t i = 0; i < stream_count; i++) {
      struct stream *stream = streams[i];
      if (stream->pid != pid || stream->exited) continue;
      stream->exited = stream->readable = true;
      stream->exit_code = exit_code_of(status);
    }
  }
}

/* Tells the host if it fails. */
static struct launch launch_for(uint64_t id, struct reader *request) {
  struct command command = command_parse(request);
  struct launch launch = request->failed ? (struct launch){.failure = {EINVAL, "read the command"}} : launch_command(&command);
  command_free(&command);
  if (launch.failure.step) link_send_reset(id, launch.failure.error, launch.failure.step);
  return launch;
}

void process_spawn(uint64_t id, struct reader *request) {
  struct launch launch = launch_for(id, request);
  if (launch.failure.step) return;
  bool terminal = launch.stdio[STDOUT_FILENO] < 0;
  struct stream *stream = terminal ? stream_add(id, STREAM_TERMINAL, launch.stdio[0], launch.stdio[0])
                                   : stream_add(id, STREAM_PIPES, launch.stdio[1], launch.stdio[0]);
  if (!terminal) stream_add(id + 2, STREAM_PIPES, launch.stdio[2], -1);
  stream->pid = launch.pid;
  stream_attach(stream);
}

void process_connect(uint64_t id, struct reader *request) {
  struct launch launch = launch_for(id, request);
  if (launch.failure.step) return;
  close(launch.stdio[STDERR_FILENO]);
  stream_attach(stream_add(id, STREAM_PIPES, launch.stdio[1], launch.stdio[0]));
}

void process_signal(struct stream *stream, struct reader *request) {
  int number = read_number(request, 1);
  bool whole_group = read_number(request, 1);
  if (stream->pid > 0 && !stream->exited) kill(whole_group ? -stream->pid : stream->pid, number);
}

void process_resize(struct stream *stream, struct reader *request) {
  if (stream->kind == STREAM_TERMINAL && !stream->exited)
    resize_terminal(stream->source, stream->pid, read_terminal_size(request));
}
