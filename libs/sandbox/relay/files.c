#define _GNU_SOURCE
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "file_link.h"
#include "protocol.h"
#include "upload.h"

#define OPEN_DIRECTORIES 32

/* So that "link/" names the link, and "directory/" has a name. */
static char *without_last_slashes(char *path) {
  for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';) path[--length] = '\0';
  return path;
}

static void describe(char *path, struct reader *request) {
  struct stat status;
  if ((read_number(request, 1) ? stat(path, &status) : lstat(path, &status)) < 0) file_fail(errno, "look at", path);
  file_send_entry(path, basename(without_last_slashes(path)), &status);
}

static int in_byte_order(const struct dirent **one, const struct dirent **other) {
  return strcmp((*one)->d_name, (*other)->d_name);
}

static void list(const char *path, struct reader *request) {
  size_t most = read_number(request, 4);
  const char *after = read_string(request);
  struct dirent **entries;
  int count = scandir(path, &entries, NULL, in_byte_order);
  if (count < 0) file_fail(errno, "list", path);
  for (int i = 0; i < count && most > 0; i++) {
    const char *name = entries[i]->d_name;
    if (strcmp(name, after) <= 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0) continue;
    char *child = path_from(path, name);
    struct stat status;
    if (lstat(child, &status) == 0) {
      file_send_entry(child, name, &status);
      most--;
    } else if (errno != ENOENT) {
      file_fail(errno, "look at", child);
    }
    free(child);
  }
}

/* Only a regular file, since another kind may never end, or never open. Returns -1 if it is gone. */
static int open_regular(const char *path, struct stat *status) {
  int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (fd < 0 && errno == ENOENT) return -1;
  if (fd < 0 || fstat(fd, status) < 0) file_fail(errno, "read", path);
  if (!S_ISREG(status->st_mode)) file_fail(S_ISDIR(status->st_mode) ? EISDIR : ENXIO, "read", path);
  return fd;
}

static void read_file(const char *path, struct reader *request) {
  uint64_t offset = read_number(request, 8);
  uint64_t length = read_number(request, 8);
  struct stat status;
  int fd = open_regular(path, &status);
  if (fd < 0 || (offset > 0 && lseek(fd, offset, SEEK_SET) < 0)) file_fail(errno, "read", path);
  file_send_entry(path, basename(path), &status);
  file_send_content(fd, path, length ? length : UINT64_MAX);
}

static int remove_visited(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  if (remove(path) < 0 && errno != ENOENT) file_fail(errno, "remove", path);
  return 0;
}

static void remove_path(char *path, struct reader *request) {
  const char *name = basename(without_last_slashes(path));
  if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0) file_fail(EINVAL, "remove", path);
  bool recursive = read_number(request, 1);
  if ((recursive ? nftw(path, remove_visited, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS) : remove(path)) < 0)
    file_fail(errno, "remove", path);
}

/* nftw passes nothing of its caller's. */
static struct {
  size_t root_length;
  uint64_t total_bytes;
} walk;

static int count_visited(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)place;
  if (kind == FTW_DNR) file_fail(EACCES, "list", path);
  if (kind == FTW_F && S_ISREG(status->st_mode)) walk.total_bytes += status->st_size;
  return 0;
}

static int send_visited(const char *path, const struct stat *status, int kind, struct FTW *place) {
  const char *below_root = place->level == 0 ? "" : path + walk.root_length + 1;
  struct stat now;
  if (kind == FTW_DNR) file_fail(EACCES, "list", path);
  if (kind == FTW_NS) {
    if (lstat(path, &now) < 0 && errno != ENOENT) file_fail(errno, "look at", path);
  } else if (place->level == 0 ? kind == FTW_D : !S_ISREG(status->st_mode)) {
    file_send_entry(path, below_root, status);
  } else {
    int fd = open_regular(path, &now);
    if (fd < 0) return 0;
    file_send_entry(path, below_root, &now);
    file_send_content(fd, path, UINT64_MAX);
    close(fd);
  }
  return 0;
}

static void download(const char *path) {
  char *root = realpath(path, NULL);
  if (!root || nftw(root, count_visited, OPEN_DIRECTORIES, FTW_PHYS) < 0) file_fail(errno, "read", path);
  file_send_total(walk.total_bytes);
  walk.root_length = strcmp(root, "/") == 0 ? 0 : strlen(root);
  if (nftw(root, send_visited, OPEN_DIRECTORIES, FTW_PHYS) < 0) file_fail(errno, "read", path);
}

int files_serve(const char *directory) {
  static char buffer[MAX_DATA_BYTES];
  setvbuf(stdin, buffer, _IOFBF, sizeof buffer);
  struct reader request;
  uint8_t type = file_receive(&request);
  char *path = path_from(directory, read_string(&request));
  switch (type) {
    case MESSAGE_STAT: describe(path, &request); break;
    case MESSAGE_LIST_FILES: list(path, &request); break;
    case MESSAGE_READ: read_file(path, &request); break;
    case MESSAGE_REMOVE: remove_path(path, &request); break;
    case MESSAGE_DOWNLOAD: download(path); break;
    case MESSAGE_UPLOAD: upload_to(path); break;
    default: file_fail(ENOSYS, "understand the request", "");
  }
  file_succeed();
}
