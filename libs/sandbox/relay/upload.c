#define _GNU_SOURCE
#include "upload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "file_link.h"

#define KEEP_MODE 0xffff
#define MAX_LINKS 40

struct entry {
  enum entry_type type;
  mode_t mode;
  /* 0 is now. */
  int64_t modified_ms;
  char *path;
  const char *target;
};

/* A directory that its owner may not write to gets its mode last. */
struct closed_directory {
  struct closed_directory *earlier;
  struct entry entry;
};

static struct closed_directory *closed_directories;

static char *parent_of(const char *path) {
  char *parent = copy_string(path);
  strrchr(parent, '/')[1] = '\0';
  return parent;
}

static void make_parents(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
    *slash = '\0';
    struct stat status;
    if (stat(path, &status) < 0 && mkdir(path, 0755) < 0 && errno != EEXIST) file_fail(errno, "create", path);
    *slash = '/';
  }
}

/* Unlike realpath, it also leads to a file that does not exist yet. */
static char *through_links(char *path) {
  char target[PATH_MAX];
  for (int links = 0; links < MAX_LINKS; links++) {
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0) return path;
    target[length] = '\0';
    path = path_from(parent_of(path), target);
  }
  file_fail(ELOOP, "write", path);
}

/* Opens a file in the same directory, from where it can be renamed in one step. */
static int open_beside(const char *path, char **temporary) {
  char *parent = parent_of(path);
  *temporary = path_from(parent, ".torpor-XXXXXX");
  free(parent);
  int fd = mkstemp(*temporary);
  if (fd < 0) file_fail(errno, "write", path);
  file_remove_at_exit(*temporary);
  return fd;
}

static void put_in_place(char *temporary, const char *path) {
  if (rename(temporary, path) < 0) file_fail(errno, "write", path);
  file_remove_at_exit(NULL);
  free(temporary);
}

static void receive_content(int fd, const char *path) {
  struct reader content;
  for (uint8_t type; (type = file_receive(&content)) != MESSAGE_COMMIT;) {
    if (type != MESSAGE_CONTENT) file_fail(EPROTO, "write", path);
    for (ssize_t count; content.length > 0; content.bytes += count, content.length -= count)
      if ((count = write(fd, content.bytes, content.length)) < 0) file_fail(errno, "write", path);
  }
}

static void make_file(const struct entry *entry) {
  const char *path = entry->path;
  struct stat old;
  bool replaces = lstat(path, &old) == 0 && !S_ISLNK(old.st_mode);
  if (replaces && S_ISDIR(old.st_mode)) file_fail(EISDIR, "write", path);
  if (replaces && !S_ISREG(old.st_mode)) file_fail(ENXIO, "write", path);
  char *temporary;
  int fd = open_beside(path, &temporary);
  receive_content(fd, path);
  /* Only root may keep another's ownership. */
  if (replaces && fchown(fd, old.st_uid, old.st_gid) < 0) old.st_mode &= 0777;
  mode_t mode = entry->mode != KEEP_MODE ? entry->mode : replaces ? old.st_mode & 07777 : 0644;
  struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {entry->modified_ms / 1000, entry->modified_ms % 1000 * 1000000}};
  if (fchmod(fd, mode) < 0 || (entry->modified_ms > 0 && futimens(fd, times) < 0) || close(fd) < 0)
    file_fail(errno, "write", path);
  put_in_place(temporary, path);
}

static void make_link(const struct entry *entry) {
  char *temporary;
  close(open_beside(entry->path, &temporary));
  if (unlink(temporary) < 0 || symlink(entry->target, temporary) < 0) file_fail(errno, "write", entry->path);
  put_in_place(temporary, entry->path);
}

static void make_directory(const struct entry *entry) {
  struct stat old;
  if (stat(entry->path, &old) == 0) {
    if (!S_ISDIR(old.st_mode)) file_fail(ENOTDIR, "create", entry->path);
    return;
  }
  mode_t mode = entry->mode == KEEP_MODE ? 0755 : entry->mode;
  if (mkdir(entry->path, 0700) < 0 || chmod(entry->path, mode | S_IRWXU) < 0) file_fail(errno, "create", entry->path);
  if ((mode & S_IRWXU) == S_IRWXU) return;
  struct closed_directory *closed = allocate(1, sizeof *closed);
  *closed = (struct closed_directory){closed_directories, {.path = copy_string(entry->path), .mode = mode}};
  closed_directories = closed;
}

static void make_entry(const char *root, struct reader *message) {
  struct entry entry = {.type = read_number(message, 1)};
  entry.mode = read_number(message, 2);
  entry.modified_ms = read_number(message, 8);
  const char *below_root = read_string(message);
  entry.path = path_from(root, below_root);
  entry.target = read_string(message);
  if (!*below_root && entry.type == ENTRY_FILE && !*basename(root)) file_fail(EISDIR, "write", root);
  if (!*below_root) make_parents(entry.path);
  if (!*below_root && entry.type == ENTRY_FILE) entry.path = through_links(entry.path);
  if (entry.type == ENTRY_FILE) make_file(&entry);
  else if (entry.type == ENTRY_DIRECTORY) make_directory(&entry);
  else make_link(&entry);
  free(entry.path);
}

void upload_to(const char *root) {
  struct reader message;
  for (uint8_t type; (type = file_receive(&message)) != MESSAGE_FINISH;) {
    if (type != MESSAGE_ENTRY) file_fail(EPROTO, "write", root);
    make_entry(root, &message);
  }
  for (struct closed_directory *closed = closed_directories; closed; closed = closed->earlier)
    if (chmod(closed->entry.path, closed->entry.mode) < 0) file_fail(errno, "create", closed->entry.path);
  struct stat status;
  if (stat(root, &status) < 0 && lstat(root, &status) < 0) file_fail(errno, "look at", root);
  file_send_entry(root, basename(root), &status);
}
