#define _GNU_SOURCE
#include "jobs.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "launch.h"
#include "protocol.h"

#define MAX_RUNNING 128
#define MAX_ENDED 32
#define MAX_LABEL_BYTES 1024
/* What it has left running may hold its output open for good, or write without end. */
#define LAST_OUTPUT_MS 250
#define LAST_OUTPUT_BYTES (2 * 1024 * 1024)
/* For a shell to pass the hang-up on to its own jobs. */
#define HANG_UP_MS 2000
#define LONGEST_WAIT_MS 60000

enum job_flag { JOB_TERMINAL = 1, JOB_BACKGROUND = 2, JOB_INPUT_OPEN = 4, JOB_ENDED = 8, JOB_TIMED_OUT = 16 };

/* The oldest first. */
struct job *jobs[MAX_JOBS];
size_t job_count;

static void close_stdio(struct job *job, int fd) {
  if (job->stdio[fd] >= 0) close(job->stdio[fd]);
  job->stdio[fd] = -1;
}

static void remove_job(size_t index) {
  struct job *job = jobs[index];
  for (int fd = 0; fd < 3; fd++) close_stdio(job, fd);
  output_free(&job->output);
  queue_free(&job->label);
  free(job->id);
  free(job);
  memmove(jobs + index, jobs + index + 1, (--job_count - index) * sizeof *jobs);
}

static bool is_unwanted(const struct job *job) { return job->ended && job->forgotten && !job->has_sessions; }

static bool make_room(void) {
  size_t running = 0;
  for (size_t i = 0; i < job_count; i++) running += !jobs[i]->ended;
  for (size_t i = 0; job_count == MAX_JOBS && i < job_count; i++)
    if (is_unwanted(jobs[i])) remove_job(i);
  return running < MAX_RUNNING && job_count < MAX_JOBS;
}

static struct queue label_of(char **args) {
  struct queue label = {0};
  for (; *args && label.length < MAX_LABEL_BYTES; args++) {
    queue_append(&label, *args, strnlen(*args, MAX_LABEL_BYTES - label.length));
    queue_append_number(&label, '\0', 1);
  }
  return label;
}

static struct job *refuse(struct failure failure, const char **failed_step) {
  *failed_step = failure.step;
  errno = failure.error;
  return NULL;
}

struct job *job_start(const char *id, const struct command *command, int64_t timeout_ms, const char **failed_step) {
  struct job *earlier = job_find(id);
  if (earlier && !earlier->ended) return refuse((struct failure){EEXIST, "take the id"}, failed_step);
  if (!make_room()) return refuse((struct failure){EMFILE, "keep another command"}, failed_step);
  struct output output;
  if (!output_init(&output)) return refuse((struct failure){errno, "keep its output"}, failed_step);
  struct launch launch = launch_command(command);
  if (launch.failure.step) {
    output_free(&output);
    return refuse(launch.failure, failed_step);
  }
  if (earlier) earlier->forgotten = true;
  struct job *job = allocate(1, sizeof *job);
  *job = (struct job){
      .id = copy_string(id),
      .label = label_of(command->args),
      .pid = launch.pid,
      .terminal = command->flags & SPAWN_TERMINAL,
      .output = output,
      .started_at = ms_on(CLOCK_REALTIME),
      .kill_at_ms = timeout_ms ? now_ms() + timeout_ms : 0,
  };
  memcpy(job->stdio, launch.stdio, sizeof job->stdio);
  if (job->terminal) job->stdio[STDOUT_FILENO] = copy_descriptor(job->stdio[STDIN_FILENO]);
  return jobs[job_count++] = job;
}

struct job *job_find(const char *id) {
  for (size_t i = 0; i < job_count; i++)
    if (!jobs[i]->forgotten && strcmp(jobs[i]->id, id) == 0) return jobs[i];
  return NULL;
}

void job_describe(const struct job *job, struct queue *target) {
  int flags = (job->terminal ? JOB_TERMINAL : 0) | (job->has_owner ? 0 : JOB_BACKGROUND) |
              (job->stdio[STDIN_FILENO] >= 0 ? JOB_INPUT_OPEN : 0) | (job->ended ? JOB_ENDED : 0) |
              (job->timed_out ? JOB_TIMED_OUT : 0);
  queue_append_number(target, flags, 1);
  queue_append_number(target, job->pid, 4);
  queue_append_number(target, job->started_at, 8);
  queue_append_number(target, job->ended_at, 8);
  queue_append_number(target, job->output.end, 8);
  queue_append_number(target, exit_code_of(job->status), 1);
  queue_append_number(target, WIFSIGNALED(job->status) ? WTERMSIG(job->status) : 0, 1);
  queue_append_string(target, job->id);
  queue_append(target, job->label.bytes, job->label.length);
}

size_t job_write(struct job *job, const uint8_t *bytes, size_t length) {
  if (job->stdio[STDIN_FILENO] < 0) return length;
  ssize_t count = write(job->stdio[STDIN_FILENO], bytes, length);
  if (count >= 0 || errno == EAGAIN) return count > 0 ? count : 0;
  close_stdio(job, STDIN_FILENO);
  return length;
}

void job_close_input(struct job *job) {
  if (!job->terminal) close_stdio(job, STDIN_FILENO);
}

/* A shell with job control gives each of its jobs a group of its own. */
static void kill_session(pid_t leader) {
  DIR *processes = opendir("/proc");
  if (!processes) return;
  for (struct dirent *entry; (entry = readdir(processes));) {
    pid_t pid = atoi(entry->d_name);
    if (pid > 1 && getsid(pid) == leader) kill(pid, SIGKILL);
  }
  closedir(processes);
}

void job_signal(struct job *job, int number) {
  if (job->exited_at_ms) return;
  kill(-job->pid, number);
  if (number == SIGKILL) kill_session(job->pid);
}

void job_resize(struct job *job, struct winsize size) {
  if (job->terminal && !job->exited_at_ms) resize_terminal(job->stdio[STDOUT_FILENO], job->pid, size);
}

void job_discard(struct job *job) {
  job->forgotten = true;
  job_signal(job, job->terminal ? SIGHUP : SIGKILL);
  if (job->terminal) job->kill_at_ms = now_ms() + HANG_UP_MS;
}

void jobs_note_exit(pid_t pid, int status) {
  for (size_t i = 0; i < job_count; i++) {
    struct job *job = jobs[i];
    if (job->pid != pid || job->exited_at_ms) continue;
    job->status = status;
    job->exited_at_ms = now_ms() + 1;
    job->ended_at = ms_on(CLOCK_REALTIME);
    job->output_at_exit = job->output.end;
  }
}

static size_t room_of(const struct job *job) {
  if (job->ended || job->first_unread == NOTHING_UNREAD) return OUTPUT_BYTES;
  uint64_t unread = job->output.end - job->first_unread;
  return unread < OUTPUT_BYTES ? OUTPUT_BYTES - unread : 0;
}

static size_t watched_jobs;

size_t jobs_watch(struct pollfd *watched) {
  for (watched_jobs = 0; watched_jobs < job_count; watched_jobs++) {
    const struct job *job = jobs[watched_jobs];
    *watched++ = (struct pollfd){.fd = job->has_input_waiting ? job->stdio[0] : -1, .events = POLLOUT};
    for (int fd = 1; fd < 3; fd++) *watched++ = (struct pollfd){.fd = room_of(job) ? job->stdio[fd] : -1, .events = POLLIN};
  }
  return 3 * watched_jobs;
}

void jobs_note_readiness(const struct pollfd *watched) {
  for (size_t i = 0; i < watched_jobs; i++)
    for (int fd = 0; fd < 3; fd++) jobs[i]->ready[fd] = watched++->revents;
}

/* Returns whether there may be more to read at once. */
static bool read_output(struct job *job, int fd) {
  /* What an ended command has left running may go on writing, to nobody. */
  static uint8_t unheard[MAX_DATA_BYTES];
  if (job->stdio[fd] < 0) return false;
  size_t room = room_of(job);
  if (room == 0) return true;
  job->ready[fd] = false;
  ssize_t count = job->ended ? read(job->stdio[fd], unheard, sizeof unheard)
                             : output_read_from(&job->output, job->stdio[fd], fd == STDERR_FILENO, room);
  if (count == 0 || (count < 0 && errno != EAGAIN)) close_stdio(job, fd);
  return count > 0;
}

static bool has_outputs(const struct job *job) { return job->stdio[1] >= 0 || job->stdio[2] >= 0; }

/* Returns whether there was one too many. */
static bool forget_oldest_ended(void) {
  struct job *oldest = NULL;
  size_t count = 0;
  for (size_t i = 0; i < job_count; i++) {
    struct job *job = jobs[i];
    if (!job->ended || job->forgotten || job->has_owner) continue;
    if (!oldest || job->exited_at_ms < oldest->exited_at_ms) oldest = job;
    count++;
  }
  if (count > MAX_ENDED) oldest->forgotten = true;
  return count > MAX_ENDED;
}

static int wait_until(int64_t moment_ms) {
  int64_t left = moment_ms - now_ms();
  return left < 0 ? 0 : left > LONGEST_WAIT_MS ? LONGEST_WAIT_MS : left;
}

static int take_last_output(struct job *job) {
  bool has_more = read_output(job, STDOUT_FILENO);
  if (read_output(job, STDERR_FILENO)) has_more = true;
  /* gVisor does not hang up a terminal when its last user is gone. */
  int wait_ms = job->terminal ? 0 : wait_until(job->exited_at_ms + LAST_OUTPUT_MS);
  if (has_outputs(job) && job->output.end - job->output_at_exit < LAST_OUTPUT_BYTES) {
    if (has_more) return room_of(job) ? 0 : -1;
    if (wait_ms > 0) return wait_ms;
  }
  job->ended = true;
  close_stdio(job, STDIN_FILENO);
  if (job->terminal) close_stdio(job, STDOUT_FILENO);
  return 0;
}

static int take_turn(struct job *job) {
  if (job->exited_at_ms && !job->ended) return take_last_output(job);
  int wait_ms = -1;
  for (int fd = 1; fd < 3; fd++)
    if (job->ready[fd] && room_of(job) && read_output(job, fd)) wait_ms = 0;
  if (job->ended || !job->kill_at_ms) return wait_ms;
  if (now_ms() < job->kill_at_ms) return sooner(wait_ms, wait_until(job->kill_at_ms));
  job->timed_out = true;
  job->kill_at_ms = 0;
  job_signal(job, SIGKILL);
  return wait_ms;
}

int jobs_turn(void) {
  /* In every turn, since any number that have ended can lose their owners at once. */
  while (forget_oldest_ended()) continue;
  int wait_ms = -1;
  for (size_t i = job_count; i-- > 0;) {
    struct job *job = jobs[i];
    wait_ms = sooner(wait_ms, take_turn(job));
    if (is_unwanted(job)) output_free(&job->output);
    if (is_unwanted(job) && !has_outputs(job)) remove_job(i);
  }
  return wait_ms;
}
