/* Commands that the relay keeps by itself, so that they outlast any stream and any host. */
#pragma once

#include <poll.h>

#include "command.h"
#include "output.h"

#define MAX_JOBS 256
#define MAX_JOB_WATCHES (3 * MAX_JOBS)
#define NOTHING_UNREAD UINT64_MAX

struct job {
  char *id;
  /* Its arguments as they are listed. */
  struct queue label;
  pid_t pid;
  bool terminal;
  /* -1 once closed. A terminal has no third. */
  int stdio[3];
  bool ready[3];
  struct output output;

  /* Its sessions set these anew in each turn. Output from `first_unread` on is never overwritten. */
  uint64_t first_unread;
  bool has_sessions, has_owner, has_input_waiting;

  int64_t started_at, ended_at;
  /* Monotonic; 0 is never. */
  int64_t kill_at_ms, exited_at_ms;
  uint64_t output_at_exit;
  int status;
  bool timed_out;
  /* It has exited, and all of its output is in. */
  bool ended;
  /* No longer listed or found. */
  bool forgotten;
};

extern struct job *jobs[MAX_JOBS];
extern size_t job_count;

/* Returns null with errno and `failed_step` set. */
struct job *job_start(const char *id, const struct command *command, int64_t timeout_ms, const char **failed_step);
struct job *job_find(const char *id);
void job_describe(const struct job *job, struct queue *target);

/* Returns how much it is rid of. Input that can no longer be read is dropped. */
size_t job_write(struct job *job, const uint8_t *bytes, size_t length);
void job_close_input(struct job *job);
void job_signal(struct job *job, int number);
void job_resize(struct job *job, struct winsize size);

/* Ends it if it runs, and forgets it. */
void job_discard(struct job *job);

void jobs_note_exit(pid_t pid, int status);

/* Around a poll. The first returns how many entries it has filled. */
size_t jobs_watch(struct pollfd *watched);
void jobs_note_readiness(const struct pollfd *watched);

/* Returns the milliseconds until it should be called again, or -1. */
int jobs_turn(void);
