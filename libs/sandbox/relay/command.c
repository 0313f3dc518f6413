#define _GNU_SOURCE
#include "command.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol.h"

#define CAPABILITY_ABI_3 0x20080522

static char **read_strings(struct reader *request) {
  size_t count = read_number(request, 4);
  if (count > request->length) {
    request->failed = true;
    count = 0;
  }
  char **strings = allocate(count + 1, sizeof *strings);
  for (size_t i = 0; i < count; i++) strings[i] = read_string(request);
  return strings;
}

struct winsize read_terminal_size(struct reader *request) {
  struct winsize size = {.ws_row = read_number(request, 2)};
  size.ws_col = read_number(request, 2);
  return size;
}

struct command command_parse(struct reader *request) {
  struct command command;
  command.flags = read_number(request, 1);
  command.uid = read_number(request, 4);
  command.gid = read_number(request, 4);
  command.capabilities = read_number(request, 8);
  command.size = read_terminal_size(request);
  command.cwd = read_string(request);
  command.args = read_strings(request);
  command.env = read_strings(request);
  if (!command.args[0]) request->failed = true;
  return command;
}

static size_t count_of(char **strings) {
  size_t count = 0;
  while (strings[count]) count++;
  return count;
}

static bool sets_variable(char **env, const char *pair) {
  size_t length = strcspn(pair, "=") + 1;
  for (; *env; env++)
    if (strncmp(*env, pair, length) == 0) return true;
  return false;
}

struct command command_derive(struct reader *defaults, struct reader *changes) {
  struct command base = command_parse(defaults), command = base;
  command.size = read_terminal_size(changes);
  command.cwd = path_from(base.cwd, read_string(changes));
  command.args = read_strings(changes);
  if (!command.args[0]) changes->failed = true;
  char **added = read_strings(changes);
  size_t count = count_of(added);
  command.env = memcpy(allocate(count + count_of(base.env) + 1, sizeof *added), added, count * sizeof *added);
  for (char **pair = base.env; *pair; pair++)
    if (!sets_variable(added, *pair)) command.env[count++] = *pair;
  free(added);
  command_free(&base);
  return command;
}

void command_free(struct command *command) {
  free(command->args);
  free(command->env);
}

/* A failure shows when the directory is entered. */
static void create_cwd(const struct command *command) {
  for (char *slash = command->cwd; *slash && (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(command->cwd, 0755);
    *slash = '/';
  }
  if (mkdir(command->cwd, 0755) == 0 && chown(command->cwd, command->uid, command->gid) < 0) rmdir(command->cwd);
}

static bool drop_privileges(const struct command *command) {
  for (int bit = 0; bit < 64; bit++)
    if (!(command->capabilities >> bit & 1) && prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) < 0 && errno != EINVAL)
      return false;
  if (setgroups(0, NULL) < 0 || setgid(command->gid) < 0 || setuid(command->uid) < 0) return false;

  struct { uint32_t abi, pid; } header = {CAPABILITY_ABI_3, 0};
  struct { uint32_t effective, permitted, inheritable; } sets[2];
  if (syscall(SYS_capget, &header, sets) < 0) return false;
  for (int half = 0; half < 2; half++) {
    sets[half].effective = sets[half].permitted &= command->capabilities >> 32 * half;
    sets[half].inheritable = 0;
  }
  return syscall(SYS_capset, &header, sets) == 0;
}

const char *command_become(const struct command *command, const int stdio[3]) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  signal(SIGPIPE, SIG_DFL);
  setsid();
  for (int fd = 0; fd < 3; fd++) {
    if (dup2(stdio[fd], fd) < 0) return "redirect";
    /* Opening /dev/stdout and the like checks the owner. */
    if (fchown(fd, command->uid, command->gid) < 0) return "hand over stdio";
  }
  if (command->flags & SPAWN_TERMINAL && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) return "take the terminal";
  if (command->flags & SPAWN_CREATE_CWD) create_cwd(command);
  if (chdir(command->cwd) < 0) return "enter the working directory";
  if (!drop_privileges(command)) return "change user";
  environ = command->env;
  execvp(command->args[0], command->args);
  return "execute";
}
