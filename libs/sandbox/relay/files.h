/* The service for files: a process of its own, which runs as the container's user and serves one request. */
#pragma once

/* Talks over standard input and output. Relative paths start at `directory`. Returns the exit code. */
int files_serve(const char *directory);
