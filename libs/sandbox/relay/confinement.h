/* What keeps the programs from filling the host's disk. Neither can be undone from inside. */
#pragma once
#include <stdbool.h>

/* Standard error is a file on the host, which a program could take from /proc/1/fd. */
bool give_up_host_log(void);

/* fallocate takes any amount of disk at once, before the host can notice. From now on it is unsupported. */
bool forbid_preallocation(void);
